//! A webhook's receiver, which remembers what it is sent and answers as it is told.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::instance::eventually;

#[derive(Debug, Clone, serde::Serialize)]
pub struct Delivery {
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Delivery {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

#[derive(Clone)]
pub enum Reply {
    Status(u16),
    Redirect(String),
    Never,
}

pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<(Reply, Vec<Delivery>)>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Receiver {
    pub async fn start(reply: Reply) -> Self {
        let (listener, state) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Mutex::new((reply, Vec::new()))));
        let (url, shared) =
            (format!("http://{}/hook/secret-path", listener.local_addr().unwrap()), state.clone());
        let receive = move |headers: HeaderMap, body: String| {
            let headers = headers
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
                .collect();
            let (reply, deliveries) = &mut *shared.lock().unwrap();
            deliveries.push(Delivery { headers, body });
            let reply = reply.clone();
            async move {
                match reply {
                    Reply::Status(status) => Ok(StatusCode::from_u16(status).unwrap()),
                    Reply::Redirect(url) => Err((StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, url)])),
                    Reply::Never => std::future::pending().await,
                }
            }
        };
        let server = tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
        Self { url, state, _server: AbortOnDropHandle::new(server) }
    }

    pub fn reply(&self, reply: Reply) {
        self.state.lock().unwrap().0 = reply;
    }

    pub fn deliveries(&self) -> Vec<Delivery> {
        self.state.lock().unwrap().1.clone()
    }

    /// Waits for at least so many deliveries.
    pub async fn has(&self, count: usize) -> Vec<Delivery> {
        eventually("it is delivered", async || Some(self.deliveries()).filter(|all| all.len() >= count)).await
    }
}
