//! Counts the bytes in buffers until each buffer is dropped, whichever task owns it by then.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

#[derive(Clone, Default)]
pub struct Meter(Arc<AtomicUsize>);

pub struct Metered {
    bytes: Vec<u8>,
    meter: Meter,
}

impl Meter {
    pub fn held(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn count(&self, bytes: Vec<u8>) -> Metered {
        self.0.fetch_add(bytes.len(), Relaxed);
        Metered { bytes, meter: self.clone() }
    }
}

impl Metered {
    pub fn extend(&mut self, more: &[u8]) {
        self.meter.0.fetch_add(more.len(), Relaxed);
        self.bytes.extend_from_slice(more);
    }

    pub fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Metered {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Metered {
    fn drop(&mut self) {
        self.meter.0.fetch_sub(self.bytes.len(), Relaxed);
    }
}
