//! Whole batches.

use bytes::Bytes;

use super::{BatchHeader, Codec, HEADER_LEN, InflateBuffer, Records};

/// Why bytes cannot be read as a batch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    #[error("the batch is cut short")]
    Incomplete,
    #[error("the batch has magic {0}, and only 2 is supported")]
    Magic(i8),
    #[error("the batch claims a length of {0} bytes")]
    Length(i32),
    #[error("the batch does not match its CRC")]
    Crc,
    #[error("the batch has the unknown compression codec {0}")]
    UnknownCodec(u16),
    #[error("the batch's records are not valid {0} data")]
    Undecodable(Codec),
    #[error("the batch's records decompress to more than {0} bytes")]
    InflatesPast(usize),
    #[error("record {0} of the batch is malformed")]
    MalformedRecord(i32),
    #[error("the batch does not hold the {0} records that it claims")]
    RecordCount(i32),
}

/// A whole batch in a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    header: BatchHeader,
    bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The batch at the front of `bytes`. Its CRC is not checked.
    pub fn parse(bytes: &'a [u8]) -> Result<Batch<'a>, BatchError> {
        let header = BatchHeader::parse(bytes)?;
        Ok(Batch { header, bytes: bytes.get(..header.size()).ok_or(BatchError::Incomplete)? })
    }

    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// All that follows the header.
    pub fn body(&self) -> &'a [u8] {
        &self.bytes[HEADER_LEN..]
    }

    pub fn verify_crc(&self) -> Result<(), BatchError> {
        let matches = crc32c::crc32c(BatchHeader::checksummed(self.bytes)) == self.header.crc();
        if matches { Ok(()) } else { Err(BatchError::Crc) }
    }

    /// The records, read in place, or from `buffer` if they are compressed.
    pub fn records<'b>(&self, buffer: &'b mut InflateBuffer) -> Result<Records<'b>, BatchError>
    where
        'a: 'b,
    {
        Ok(Records::new(&self.header, self.header.codec()?.inflate(self.body(), buffer)?))
    }
}

/// The whole batches in a buffer. Ends at a partial batch, as a fetch may leave one, or after an error.
#[derive(Clone, Debug)]
pub struct Batches<'a>(&'a [u8]);

impl<'a> Batches<'a> {
    pub fn new(bytes: &'a [u8]) -> Batches<'a> {
        Batches(bytes)
    }
}

impl<'a> Iterator for Batches<'a> {
    type Item = Result<Batch<'a>, BatchError>;

    fn next(&mut self) -> Option<Self::Item> {
        let bytes = std::mem::take(&mut self.0);
        match Batch::parse(bytes) {
            Ok(batch) => {
                self.0 = &bytes[batch.bytes.len()..];
                Some(Ok(batch))
            }
            Err(BatchError::Incomplete) => None,
            Err(error) => Some(Err(error)),
        }
    }
}

/// A batch that is fit for a log: it passed validation, or was built here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValidBatch {
    pub(super) header: BatchHeader,
    pub(super) body: Bytes,
}

impl ValidBatch {
    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// All that follows the header.
    pub fn body(&self) -> &Bytes {
        &self.body
    }

    /// A copy in one piece, as a producer sends it.
    pub fn to_bytes(&self) -> Bytes {
        [self.header.as_bytes(), &self.body[..]].concat().into()
    }
}
