//! Frames on a socket.

use std::io::{ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::net::{Shutdown, SocketAddr, TcpStream};

use anyhow::{Context, Result, bail, ensure};
use bytes::BytesMut;
use klamm_protocol::{Request, decode_response, encode_request, frame_size};

use crate::PATIENCE;

const LARGEST_RESPONSE: usize = 128 << 20;

pub struct Connection {
    stream: TcpStream,
    sent: i32,
}

/// A request whose response has not been read.
pub struct Pending<R> {
    correlation_id: i32,
    version: i16,
    request: PhantomData<R>,
}

impl Connection {
    pub fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { stream, sent: 0 })
    }

    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response> {
        let pending = self.send(version, request)?;
        self.receive(pending)
    }

    pub fn send<R: Request>(&mut self, version: i16, request: &R) -> Result<Pending<R>> {
        self.sent += 1;
        let mut frame = BytesMut::new();
        encode_request(&mut frame, self.sent, version, "raw", request)?;
        self.send_bytes(&frame)?;
        Ok(Pending { correlation_id: self.sent, version, request: PhantomData })
    }

    /// Fails unless the next response is the one to this request.
    pub fn receive<R: Request>(&mut self, pending: Pending<R>) -> Result<R::Response> {
        let context = || format!("the response to {} v{}", R::NAME, pending.version);
        let frame = self.receive_frame().with_context(context)?;
        let (correlation_id, response) =
            decode_response(&frame.into(), pending.version).with_context(context)?;
        ensure!(
            correlation_id == pending.correlation_id,
            "request {} got response {correlation_id}",
            pending.correlation_id
        );
        Ok(response)
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.stream.write_all(bytes)?)
    }

    /// The next frame, without its size.
    pub fn receive_frame(&mut self) -> Result<Vec<u8>> {
        let mut prefix = [0; 4];
        self.stream.read_exact(&mut prefix)?;
        let mut frame = vec![0; frame_size(prefix, LARGEST_RESPONSE)?];
        self.stream.read_exact(&mut frame)?;
        Ok(frame)
    }

    /// Whether nothing has arrived so far, not even a close.
    pub fn is_silent(&self) -> Result<bool> {
        self.stream.set_nonblocking(true)?;
        let peeked = self.stream.peek(&mut [0]);
        self.stream.set_nonblocking(false)?;
        Ok(peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock))
    }

    /// Tells the broker that no more bytes will come.
    pub fn finish_sending(&mut self) -> Result<()> {
        Ok(self.stream.shutdown(Shutdown::Write)?)
    }

    /// Waits for the broker to close the connection, and fails if it sends anything first.
    pub fn expect_close(mut self) -> Result<()> {
        match self.stream.read(&mut [0]) {
            Ok(0) => Ok(()),
            Ok(_) => bail!("the broker answered instead of closing"),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => Ok(()),
            Err(error) => Err(error).context("the broker did not close the connection"),
        }
    }
}
