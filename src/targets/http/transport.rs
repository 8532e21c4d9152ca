//! Sends a request's head and body in one write.
//!
//! ureq writes them apart, which wakes a server twice and adds tens of microseconds to each time.

use ureq::Error;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

#[derive(Debug)]
pub struct JoinWrites;

impl<T: Transport> Connector<T> for JoinWrites {
    type Out = Joined<T>;

    fn connect(&self, _: &ConnectionDetails, inner: Option<T>) -> Result<Option<Joined<T>>, Error> {
        Ok(inner.map(|inner| Joined { inner, held: Vec::new() }))
    }
}

#[derive(Debug)]
pub struct Joined<T> {
    inner: T,
    /// Written, and not yet sent. It fits the inner transport's buffer.
    held: Vec<u8>,
}

impl<T: Transport> Joined<T> {
    fn send_held(&mut self, timeout: NextTimeout) -> Result<(), Error> {
        let held = std::mem::take(&mut self.held);
        if held.is_empty() {
            return Ok(());
        }
        self.inner.buffers().output()[..held.len()].copy_from_slice(&held);
        self.inner.transmit_output(held.len(), timeout)
    }
}

impl<T: Transport> Transport for Joined<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let output = self.inner.buffers().output();
        let (written, room) = (output[..amount].to_vec(), output.len());
        if self.held.len() + amount > room {
            self.send_held(timeout)?;
        }
        self.held.extend(written);
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.send_held(timeout)?;
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
