//! Frames and their headers, for both ends of a connection. A frame is an int32 size, a header and a body.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use bytes::{Buf, Bytes, BytesMut};

use crate::{ApiKey, DecodeError, Decoder, EncodeError, Encoder, ErrorCode, ErrorSet, Gap, Wire};

pub trait Request: Wire + Debug + Send + Sized + 'static {
    const KEY: ApiKey;
    /// Kafka's name for the API, such as `ListOffsets`.
    const NAME: &'static str;
    const VERSIONS: RangeInclusive<i16>;
    type Response: Response;
}

pub trait Response: Wire + Debug + Send + Sized + 'static {
    const KEY: ApiKey;
}

/// How many bytes follow a frame's first four.
pub fn frame_size(prefix: [u8; 4], limit: usize) -> Result<usize, DecodeError> {
    let size = i32::from_be_bytes(prefix);
    usize::try_from(size).ok().filter(|size| *size <= limit).ok_or(DecodeError::FrameSize { size, limit })
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestHeader {
    pub api_key: ApiKey,
    pub api_version: i16,
    pub correlation_id: i32,
    pub client_id: Option<String>,
}

/// A request of which only the part that all APIs and versions share has been read.
#[derive(Clone, Debug)]
pub struct RequestFrame {
    pub header: RequestHeader,
    rest: Bytes,
}

impl RequestFrame {
    /// `frame` is what follows the size.
    pub fn parse(mut frame: Bytes) -> Result<Self, DecodeError> {
        // The client id keeps its int16 length in flexible versions too.
        let input = &mut Decoder::untrusted(&frame, 0, false);
        let header = RequestHeader {
            api_key: Wire::decode(input)?,
            api_version: Wire::decode(input)?,
            correlation_id: Wire::decode(input)?,
            client_id: Wire::decode(input)?,
        };
        let read = frame.len() - input.remaining();
        frame.advance(read);
        Ok(Self { header, rest: frame })
    }

    /// Decodes the body as `R`, which the caller chose by the header's key.
    pub fn body<R: Request>(&self) -> Result<R, DecodeError> {
        let version = self.header.api_version;
        if !R::VERSIONS.contains(&version) {
            return Err(DecodeError::UnsupportedVersion { api: R::NAME, version });
        }
        let input = &mut Decoder::request(&self.rest, version, R::is_flexible(version));
        input.skip_tags()?;
        R::decode(input)
    }

    /// As [`RequestFrame::body`], and lets go of the frame, which may be far larger than what it says.
    pub fn into_parts<R: Request>(self) -> Result<(RequestHeader, R), DecodeError> {
        let body = self.body()?;
        Ok((self.header, body))
    }
}

/// Appends a whole frame to `buffer`, which an error leaves as it was. Returns one gap for each
/// `Records::Deferred`, in order; the frame's size counts them.
pub fn encode_response<R: Response>(
    buffer: &mut BytesMut,
    correlation_id: i32,
    version: i16,
    response: &R,
) -> Result<Vec<Gap>, EncodeError> {
    encode_response_with_errors(buffer, correlation_id, version, response).map(|(gaps, _)| gaps)
}

/// As [`encode_response`], and also returns the errors that any part of the response reports.
pub fn encode_response_with_errors<R: Response>(
    buffer: &mut BytesMut,
    correlation_id: i32,
    version: i16,
    response: &R,
) -> Result<(Vec<Gap>, ErrorSet), EncodeError> {
    let mut out = Encoder::new(buffer, version, R::is_flexible(version));
    out.put(&[0; 4]);
    correlation_id.encode(&mut out);
    // A client reads this answer before it knows which headers the broker understands.
    if R::KEY != ApiKey::API_VERSIONS {
        out.no_tags();
    }
    response.encode(&mut out);
    out.set_frame_size();
    let errors = out.codes;
    Ok((out.finish()?, errors))
}

/// Appends a whole frame to `buffer`, which an error leaves as it was.
pub fn encode_request<R: Request>(
    buffer: &mut BytesMut,
    correlation_id: i32,
    version: i16,
    client_id: &str,
    request: &R,
) -> Result<(), EncodeError> {
    let mut out = Encoder::new(buffer, version, false);
    out.put(&[0; 4]);
    R::KEY.encode(&mut out);
    version.encode(&mut out);
    correlation_id.encode(&mut out);
    out.string(Some(client_id));
    out.set_flexible(R::is_flexible(version));
    out.no_tags();
    request.encode(&mut out);
    out.set_frame_size();
    out.finish_whole()
}

/// Returns the correlation id and the body. `frame` is what follows the size, and `version` the request's.
pub fn decode_response<R: Response>(frame: &Bytes, version: i16) -> Result<(i32, R), DecodeError> {
    let api_versions = R::KEY == ApiKey::API_VERSIONS;
    let refused = api_versions && frame.get(4..6) == Some(&ErrorCode::UNSUPPORTED_VERSION.0.to_be_bytes());
    let version = if refused { 0 } else { version };
    let input = &mut Decoder::sharing(frame, version, R::is_flexible(version));
    let correlation_id = i32::decode(input)?;
    if !api_versions {
        input.skip_tags()?;
    }
    Ok((correlation_id, R::decode(input)?))
}
