//! What the webhook and its sidecar say to each other. It is private to one
//! version of the binary.
//!
//! A connection carries one exchange at a time. A request is
//!
//! ```text
//! version:u8 code:u8 namespace:u8 traceparent:u8 caller:u8 review:u32   then those four, of these lengths
//! ```
//!
//! and its reply is a `u32` length and a `Result<Verdict, Error>` in JSON.

use std::io::{self, ErrorKind, Result};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::error::Error;
use super::query::{Query, QueryKind, Verdict};
use tidegate_runtime::body::MAX_BYTES;

const VERSION: u8 = 2;
const HOLD: u8 = b'H';
const UNREAD: u8 = b'U';
/// Large enough for all that comes before a review.
const HEAD_BYTES: usize = 192;
/// Large enough for a typical review in one read.
const BUFFER_BYTES: usize = 32 << 10;

pub(super) type Reply = std::result::Result<Verdict, Error>;

#[derive(Debug, PartialEq)]
pub(super) enum Request {
    Query {
        query: Query,
        traceparent: String,
    },
    /// The webhook is draining: stay until this connection closes. It has no reply.
    Hold,
}

pub(super) struct Connection<S> {
    stream: S,
    /// What has arrived. A review is handed on as a part of this, without a copy.
    buffer: BytesMut,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Connection<S> {
    pub(super) fn new(stream: S) -> Self {
        Self {
            stream,
            buffer: BytesMut::new(),
        }
    }

    pub(super) async fn query(&mut self, query: &Query, traceparent: &str) -> Result<Reply> {
        let code = match query.kind {
            QueryKind::Ready => b'R',
            QueryKind::Caller => b'C',
            QueryKind::Validate if query.is_unread => UNREAD,
            QueryKind::Validate => b'V',
            QueryKind::Scale => b'N',
            QueryKind::Helm => b'M',
            QueryKind::Configuration => b'G',
            QueryKind::Stamp => b'S',
            QueryKind::Pod => b'P',
        };
        let caller = query.caller.map(|address| address.to_string());
        let texts = [
            &query.namespace,
            traceparent,
            caller.as_deref().unwrap_or_default(),
        ];
        self.send(code, texts, &query.review).await?;
        let length = self.take(4).await?.get_u32();
        Ok(serde_json::from_slice(&self.take(length).await?)?)
    }

    pub(super) async fn hold(&mut self) -> Result<()> {
        self.send(HOLD, [""; 3], &[]).await
    }

    async fn send(&mut self, code: u8, texts: [&str; 3], review: &[u8]) -> Result<()> {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        head.extend([VERSION, code]);
        for text in texts {
            head.push(length(text)?);
        }
        head.put_u32(length(review)?);
        for text in texts {
            head.put_slice(text.as_bytes());
        }
        let mut frame = Buf::chain(head.as_slice(), review);
        self.stream.write_all_buf(&mut frame).await
    }

    /// Waits for the start of a request. False when the peer has closed instead.
    pub(super) async fn has_request(&mut self) -> Result<bool> {
        if self.buffer.is_empty() {
            self.buffer.reserve(BUFFER_BYTES);
            self.stream.read_buf(&mut self.buffer).await?;
        }
        Ok(!self.buffer.is_empty())
    }

    pub(super) async fn request(&mut self) -> Result<Request> {
        let [version, code, namespace, traceparent] = self.take(4).await?.get_u32().to_be_bytes();
        if version != VERSION {
            return Err(invalid("the peer is not a webhook of this version"));
        }
        let caller = self.take(1).await?.get_u8();
        let review = self.take(4).await?.get_u32();
        let kind = match code {
            b'R' => QueryKind::Ready,
            b'C' => QueryKind::Caller,
            b'V' | UNREAD => QueryKind::Validate,
            b'N' => QueryKind::Scale,
            b'M' => QueryKind::Helm,
            b'G' => QueryKind::Configuration,
            b'S' => QueryKind::Stamp,
            b'P' => QueryKind::Pod,
            HOLD => return Ok(Request::Hold),
            _ => return Err(invalid("the kind of query is unknown")),
        };
        let namespace = self.text(namespace).await?;
        let traceparent = self.text(traceparent).await?;
        let query = Query {
            kind,
            namespace,
            caller: self.text(caller).await?.parse().ok(),
            review: self.take(review).await?,
            is_unread: code == UNREAD,
        };
        Ok(Request::Query { query, traceparent })
    }

    pub(super) async fn reply(&mut self, reply: &Reply) -> Result<()> {
        let json = serde_json::to_vec(reply)?;
        let head = length::<u32>(&json)?.to_be_bytes();
        let mut frame = Buf::chain(head.as_slice(), json.as_slice());
        self.stream.write_all_buf(&mut frame).await
    }

    async fn text(&mut self, length: u8) -> Result<String> {
        String::from_utf8(self.take(length.into()).await?.to_vec())
            .map_err(|_| invalid("text is not UTF-8"))
    }

    async fn take(&mut self, length: u32) -> Result<Bytes> {
        let length = length as usize;
        if length > MAX_BYTES {
            return Err(invalid("the frame is too long"));
        }
        while self.buffer.len() < length {
            self.buffer
                .reserve((length - self.buffer.len()).max(HEAD_BYTES));
            if self.stream.read_buf(&mut self.buffer).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        let taken = self.buffer.split_to(length).freeze();
        // An idle connection must not keep the memory of a large frame.
        if length > BUFFER_BYTES {
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        Ok(taken)
    }
}

fn length<N: TryFrom<usize>>(field: impl AsRef<[u8]>) -> Result<N> {
    N::try_from(field.as_ref().len()).map_err(|_| invalid("a field is too long"))
}

fn invalid(reason: &'static str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluator::Cause;

    #[tokio::test]
    async fn an_exchange_survives_being_cut_into_small_pieces() {
        let (near, far) = tokio::io::duplex(3);
        let (mut webhook, mut sidecar) = (Connection::new(near), Connection::new(far));
        let query = Query {
            kind: QueryKind::Stamp,
            namespace: "shop".into(),
            caller: "2001:db8::7".parse().ok(),
            review: Bytes::from(vec![b'x'; 3 * BUFFER_BYTES]),
            is_unread: false,
        };
        let answering = async {
            let request = sidecar.request().await.unwrap();
            let reply = Err(Error::new(Cause::Stale, "old"));
            sidecar.reply(&reply).await.unwrap();
            request
        };
        let (reply, request) = tokio::join!(webhook.query(&query, "00-ab"), answering);
        assert_eq!(reply.unwrap(), Err(Error::new(Cause::Stale, "old")));
        let traceparent = "00-ab".into();
        assert_eq!(request, Request::Query { query, traceparent });
    }

    #[tokio::test]
    async fn foreign_and_oversized_frames_are_refused_unread() {
        let cases: [(&[u8], &str); 3] = [
            (b"POST / HTTP/1.1", "not a webhook of this version"),
            (b"\x02X\0\0\0\0\0\0\0", "unknown"),
            (b"\x02V\0\0\0\xff\xff\xff\xff", "too long"),
        ];
        for (frame, reason) in cases {
            let (mut near, far) = tokio::io::duplex(64);
            near.write_all(frame).await.unwrap();
            let error = Connection::new(far).request().await.unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
        }
    }
}
