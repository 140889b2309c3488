//! The UDP socket on which a pod asks its witnesses. A pod that never asks has none.

use std::future::pending;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::UdpSocket;

use crate::protocol::DATAGRAM_LENGTH;

#[derive(Default)]
pub struct WitnessSocket(Option<UdpSocket>);

impl WitnessSocket {
    pub async fn send(&mut self, to: SocketAddr, datagram: &[u8]) -> io::Result<()> {
        let socket = match &mut self.0 {
            Some(socket) if socket.local_addr()?.is_ipv6() == to.is_ipv6() => socket,
            other => {
                let any: IpAddr =
                    if to.is_ipv6() { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
                let socket = other.insert(UdpSocket::bind((any, 0)).await?);
                socket.writable().await?;
                socket
            }
        };
        // Datagrams for an address that nobody has can fill the buffer, and the supervisor must not wait for that.
        socket.try_send_to(datagram, to).map(drop)
    }

    /// The next datagram, from anyone.
    pub async fn receive(&self) -> io::Result<Vec<u8>> {
        let Some(socket) = &self.0 else { return pending().await };
        let mut buffer = [0; DATAGRAM_LENGTH];
        let length = socket.recv(&mut buffer).await?;
        Ok(buffer[..length].to_vec())
    }
}
