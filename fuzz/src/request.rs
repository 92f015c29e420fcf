//! An input is a request frame without its size. What decodes must encode, and decode to the same again.

use bytes::{Bytes, BytesMut};
use klamm_protocol::messages::{ApiVisitor, visit_apis};
use klamm_protocol::{Request, RequestFrame, encode_request};

pub fn check(input: &[u8]) {
    if let Ok(frame) = RequestFrame::parse(Bytes::copy_from_slice(input)) {
        visit_apis(&mut RoundTrip(frame));
    }
}

/// An empty request for every API and version.
pub fn seeds() -> Vec<Bytes> {
    let mut seeds = Seeds(Vec::new());
    visit_apis(&mut seeds);
    seeds.0
}

struct RoundTrip(RequestFrame);

impl ApiVisitor for RoundTrip {
    fn visit<R: Request + Default + PartialEq>(&mut self) {
        if self.0.header.api_key != R::KEY {
            return;
        }
        let Ok(request) = self.0.body::<R>() else { return };
        let again = RequestFrame::parse(frame(&request, self.0.header.api_version));
        let again = again.and_then(|frame| frame.body::<R>()).expect("what encodes must decode");
        // A quota may be NaN, which equals nothing but prints alike.
        if again != request {
            assert_eq!(format!("{again:?}"), format!("{request:?}"));
        }
    }
}

struct Seeds(Vec<Bytes>);

impl ApiVisitor for Seeds {
    fn visit<R: Request + Default + PartialEq>(&mut self) {
        // Decoding ignores what follows a request, and a list that grows needs something to grow into.
        let padded = |frame: Bytes| [&frame[..], &[0; 24], &[1; 24]].concat().into();
        self.0.extend(R::VERSIONS.map(|version| -> Bytes { padded(frame(&R::default(), version)) }));
    }
}

fn frame<R: Request>(request: &R, version: i16) -> Bytes {
    let mut buffer = BytesMut::new();
    encode_request(&mut buffer, 0, version, "", request).expect("what decodes must encode");
    buffer.freeze().slice(4..)
}
