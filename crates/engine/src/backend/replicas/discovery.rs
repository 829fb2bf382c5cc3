//! Which replicas there are: every address of every name that the operator gave.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use seggate_vision::error::{Code, Result};

use super::balancer::Members;
use super::replica::Replica;
use crate::backend::connection::{Address, Connection, Peer};
use crate::backend::interface::Backend;
use crate::tasks;

const LOOKUP_INTERVAL: Duration = Duration::from_secs(2);
const MAX_REPLICAS_PER_NAME: usize = 256;

/// Makes the client for one server, without connecting to it.
type MakeClient = fn(Peer) -> anyhow::Result<Arc<dyn Backend>>;

type BySocket = Vec<(SocketAddr, Arc<Replica>)>;

pub struct Discovery {
    names: Vec<Name>,
    connection: Arc<Connection>,
    make_client: MakeClient,
}

struct Name {
    address: Address,
    /// The replicas behind this address, or the reason why there are none.
    replicas: Mutex<Result<BySocket>>,
}

impl Discovery {
    /// Looks the addresses up once now, and then for as long as they are in use.
    pub async fn start(addresses: Vec<Address>, connection: Arc<Connection>, make_client: MakeClient) -> Arc<Self> {
        let names = addresses.into_iter().map(|address| Name { address, replicas: Mutex::new(Ok(Vec::new())) });
        let discovery = Arc::new(Self { names: names.collect(), connection, make_client });
        discovery.look_up().await;
        tasks::repeat(&discovery, LOOKUP_INTERVAL, async |discovery| discovery.look_up().await);
        discovery
    }

    async fn look_up(&self) {
        for name in &self.names {
            let sockets = name.address.look_up().await;
            let known = name.replicas.lock().clone().unwrap_or_default();
            let replicas =
                match sockets {
                    // A failed DNS lookup keeps the replicas that are already known.
                    Err(_) if !known.is_empty() => continue,
                    Err(why) => Err(Code::BackendUnavailable
                        .because(format!("no answer from the backend at {}: {why}", name.address))),
                    Ok(mut sockets) => {
                        sockets.sort_unstable();
                        sockets.dedup();
                        let keep_or_add = |socket| match known.iter().find(|(known, _)| *known == socket) {
                            Some(replica) => Ok(replica.clone()),
                            None => Ok((socket, self.replica(&name.address, socket)?)),
                        };
                        sockets.into_iter().take(MAX_REPLICAS_PER_NAME).map(keep_or_add).collect()
                    }
                };
            *name.replicas.lock() = replicas;
        }
    }

    fn replica(&self, address: &Address, socket: SocketAddr) -> Result<Arc<Replica>> {
        let peer = Peer { address: address.clone(), socket, connection: Arc::clone(&self.connection) };
        let label = peer.to_string();
        let client = (self.make_client)(peer).map_err(|why| Code::BackendUnavailable.because(format!("{why:#}")))?;
        Ok(Arc::new(Replica::new(label, client, self.connection.timeout)))
    }
}

impl Members for Discovery {
    fn current(&self) -> Result<Vec<Arc<Replica>>> {
        let by_name: Vec<_> = self.names.iter().map(|name| name.replicas.lock().clone()).collect();
        let replicas: Vec<_> = by_name.iter().flatten().flatten().map(|(_, replica)| Arc::clone(replica)).collect();
        match by_name.into_iter().find_map(Result::err) {
            Some(reason) if replicas.is_empty() => Err(reason),
            _ => Ok(replicas),
        }
    }
}
