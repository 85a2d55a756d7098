//! Reads request bodies within limits of size, time and total memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// The API server takes 3 MiB an object, and a review holds two.
pub const MAX_BYTES: usize = 8 << 20;
/// The connection limit bounds bodies up to this size, so large ones cannot crowd them out.
const UNCOUNTED_BYTES: usize = 64 << 10;
const SHARED_BYTES: usize = 4 * MAX_BYTES;
const TIME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the request is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the request did not arrive within {} seconds", TIME_LIMIT.as_secs())]
    Stalled,
    #[error("too many large requests are under way; try again")]
    Overloaded,
    #[error("the request broke off")]
    Broken,
}

impl Error {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Stalled => StatusCode::REQUEST_TIMEOUT,
            Self::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            Self::Broken => StatusCode::BAD_REQUEST,
        }
    }
}

/// Reads bodies, and limits the memory that the large ones hold between them.
#[derive(Clone)]
pub struct Reader {
    memory: Arc<Semaphore>,
}

impl Default for Reader {
    fn default() -> Self {
        Self {
            memory: Arc::new(Semaphore::new(SHARED_BYTES)),
        }
    }
}

impl Reader {
    /// The whole body. It counts against the shared memory until its last clone is dropped.
    pub async fn read(&self, mut body: Body) -> Result<Bytes, Error> {
        let read = timeout(TIME_LIMIT, self.collect(&mut body)).await;
        let read = read.unwrap_or(Err(Error::Stalled));
        if matches!(read, Err(Error::TooLarge | Error::Overloaded)) {
            // Closing on a client that is still sending would reset the
            // connection before it has read the refusal.
            tokio::spawn(timeout(TIME_LIMIT, async move {
                while let Some(Ok(_)) = body.frame().await {}
            }));
        }
        read
    }

    async fn collect(&self, body: &mut Body) -> Result<Bytes, Error> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        if declared > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let mut whole = Counted::default();
        while let Some(frame) = body.frame().await {
            let Ok(chunk) = frame.map_err(|_| Error::Broken)?.into_data() else {
                continue;
            };
            if chunk.len() == declared && declared <= UNCOUNTED_BYTES && body.is_end_stream() {
                return Ok(chunk);
            }
            if whole.bytes.is_empty() {
                whole.bytes.reserve(declared.min(UNCOUNTED_BYTES));
            }
            let length = whole.bytes.len() + chunk.len();
            if length > MAX_BYTES {
                return Err(Error::TooLarge);
            }
            // Count the bytes as they arrive, since a sender can declare any length.
            if length > UNCOUNTED_BYTES {
                whole.reserve_memory(&self.memory, chunk.len())?;
                whole
                    .bytes
                    .reserve(declared.saturating_sub(whole.bytes.len()));
            }
            whole.bytes.extend_from_slice(&chunk);
        }
        Ok(Bytes::from_owner(whole))
    }
}

#[derive(Default)]
struct Counted {
    bytes: BytesMut,
    permit: Option<OwnedSemaphorePermit>,
}

impl Counted {
    fn reserve_memory(&mut self, memory: &Arc<Semaphore>, bytes: usize) -> Result<(), Error> {
        let bytes = u32::try_from(bytes).map_err(|_| Error::TooLarge)?;
        let more = memory.clone().try_acquire_many_owned(bytes);
        let more = more.map_err(|_| Error::Overloaded)?;
        match &mut self.permit {
            Some(permit) => permit.merge(more),
            None => self.permit = Some(more),
        }
        Ok(())
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sized(bytes: usize) -> Body {
        Body::from(vec![b'x'; bytes])
    }

    #[tokio::test]
    async fn large_bodies_share_memory_and_never_crowd_out_small_ones() {
        let reader = Reader::default();
        let mut held = Vec::new();
        for _ in 0..SHARED_BYTES / MAX_BYTES {
            held.push(reader.read(sized(MAX_BYTES)).await.unwrap());
        }
        assert_eq!(reader.read(sized(1 << 20)).await, Err(Error::Overloaded));
        assert_eq!(reader.read(sized(4096)).await.unwrap().len(), 4096);
        held.pop();
        assert_eq!(reader.read(sized(1 << 20)).await.unwrap().len(), 1 << 20);
    }

    #[tokio::test]
    async fn a_body_of_undeclared_length_is_limited_too() {
        let chunks = (0..9).map(|_| Ok::<_, std::io::Error>(vec![0; 1 << 20]));
        let body = Body::from_stream(futures::stream::iter(chunks));
        assert_eq!(Reader::default().read(body).await, Err(Error::TooLarge));
    }
}
