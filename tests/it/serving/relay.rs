//! Stands for a load balancer in front of the API server, which can drop connections in silence.

use std::net::SocketAddr;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

pub struct Relay {
    pub address: SocketAddr,
    /// Whether new connections work. Each change silences those that are open.
    is_up: watch::Sender<bool>,
    _runtime: Runtime,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_io().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let is_up = watch::Sender::new(true);
        let state = is_up.clone();
        runtime.spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut is_up = state.subscribe();
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(server).await?;
                    client.set_nodelay(true)?;
                    server.set_nodelay(true)?;
                    if *is_up.borrow() {
                        tokio::select! {
                            biased;
                            _ = is_up.changed() => {}
                            ended = copy_bidirectional(&mut client, &mut server) => return ended.map(drop),
                        }
                    }
                    drop(server);
                    tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
                });
            }
        });
        Self {
            address,
            is_up,
            _runtime: runtime,
        }
    }

    /// Silences the open connections. New ones work.
    pub fn drop_connections(&self) {
        self.is_up.send_replace(true);
    }

    /// Silences new connections too, until [`Self::drop_connections`].
    pub fn cut(&self) {
        self.is_up.send_replace(false);
    }
}
