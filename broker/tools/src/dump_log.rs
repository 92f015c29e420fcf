//! `klamm dump-log`

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use klamm_log::{Abort, split_offset_entry, split_time_entry};
use klamm_protocol::Offset;
use klamm_protocol::record::{Batch, BatchHeader, HEADER_LEN, InflateBuffer, Marker, Outcome};
use serde_json::{Value, json};

use crate::failure::of_output;
use crate::output::{self, Output, cell};

const BATCH_FIELDS: [&str; 14] = [
    "base_offset",
    "last_offset",
    "count",
    "position",
    "size",
    "leader_epoch",
    "max_timestamp",
    "codec",
    "producer_id",
    "producer_epoch",
    "base_sequence",
    "transactional",
    "marker",
    "crc_ok",
];

/// Print what a segment or one of its indexes holds, and check it
///
/// It reads .log, .index, .timeindex and .txnindex files, of Klamm or of Apache Kafka, and fails if one is damaged.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("paths").required(true).multiple(true)))]
pub struct Arguments {
    /// The files
    #[arg(value_name = "FILE", group = "paths")]
    named: Vec<PathBuf>,

    /// The same, with commas between them
    #[arg(long, value_name = "FILES", value_delimiter = ',', group = "paths")]
    files: Vec<PathBuf>,

    /// Print each record too
    #[arg(long, alias = "deep-iteration")]
    print_data_log: bool,

    #[command(flatten)]
    output: Output,
}

struct Dump<'a> {
    arguments: &'a Arguments,
    path: &'a Path,
    input: BufReader<File>,
    out: BufWriter<io::StdoutLock<'static>>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    arguments.named.iter().chain(&arguments.files).try_for_each(|path| {
        let input = BufReader::new(File::open(path).with_context(|| format!("cannot open {path:?}"))?);
        let mut dump = Dump { arguments: &arguments, path, input, out: BufWriter::new(io::stdout().lock()) };
        let outcome = dump.file().with_context(|| format!("in {path:?}"));
        dump.out.flush().map_err(of_output).and(outcome)
    })
}

impl Dump<'_> {
    fn file(&mut self) -> Result<()> {
        if !self.arguments.output.is_json() {
            writeln!(self.out, "{}:", self.path.display()).map_err(of_output)?;
        }
        let base = self.path.file_stem().and_then(|stem| stem.to_str()?.parse().ok()).map(Offset);
        let base = base.context("an index must be named after its segment's first offset");
        match self.path.extension().and_then(|extension| extension.to_str()) {
            Some("log") => self.batches(),
            Some("index") => {
                let base = base?;
                self.entries(&["offset", "position"], |entry| {
                    let (relative, position) = split_offset_entry(entry);
                    json!({"offset": (base + relative.into()).0, "position": position})
                })
            }
            Some("timeindex") => {
                let base = base?;
                self.entries(&["timestamp", "offset"], |entry| {
                    let (timestamp, relative) = split_time_entry(entry);
                    json!({"timestamp": timestamp.0, "offset": (base + relative.into()).0})
                })
            }
            Some("txnindex") => self.entries(&["marker_offset", "producer_id", "first_offset", "stable_offset"], |entry| {
                let Abort { producer, first_offset, marker_offset, stable_offset } = Abort::decode(entry);
                json!({"producer_id": producer.0, "first_offset": first_offset.0, "marker_offset": marker_offset.0, "stable_offset": stable_offset.0})
            }),
            _ => bail!("only .log, .index, .timeindex and .txnindex files can be read"),
        }
    }

    /// The entries must rise in the first of `fields`.
    fn entries<const LEN: usize>(
        &mut self,
        fields: &[&str],
        describe: impl Fn(&[u8; LEN]) -> Value,
    ) -> Result<()> {
        let (mut bytes, mut last) = (Vec::new(), None);
        while self.read(LEN, &mut bytes)? > 0 {
            let entry: [u8; LEN] =
                std::mem::take(&mut bytes).try_into().ok().context("it ends inside an entry")?;
            // Kafka pads the indexes that it is writing.
            if entry == [0; LEN] {
                break;
            }
            let entry = describe(&entry);
            let key = entry[fields[0]].as_i64();
            self.line("", fields, entry)?;
            ensure!(std::mem::replace(&mut last, key) < key, "its entries are out of order");
        }
        Ok(())
    }

    fn batches(&mut self) -> Result<()> {
        let (mut position, mut bytes, mut buffer, mut damage) =
            (0, Vec::new(), InflateBuffer::default(), Ok(()));
        while self.read(HEADER_LEN, &mut bytes)? > 0 {
            let place = || format!("at byte {position}");
            self.read(BatchHeader::parse(&bytes).with_context(place)?.size() - HEADER_LEN, &mut bytes)?;
            let batch = Batch::parse(&bytes).with_context(place)?;
            let verified = batch.verify_crc().with_context(place);
            self.line("", &BATCH_FIELDS, describe_batch(&batch, position, verified.is_ok()))?;
            if self.arguments.print_data_log && verified.is_ok() && !batch.header().is_control() {
                for record in batch.records(&mut buffer).with_context(place)? {
                    let record = output::record(&record.with_context(place)?);
                    self.line("  ", &["offset", "timestamp", "headers", "key", "value"], record)?;
                }
            }
            damage = damage.and(verified);
            position += std::mem::take(&mut bytes).len();
        }
        damage
    }

    /// Memory follows the bytes that are there, whatever length the file claims.
    fn read(&mut self, count: usize, bytes: &mut Vec<u8>) -> io::Result<usize> {
        (&mut self.input).take(count as u64).read_to_end(bytes)
    }

    fn line(&mut self, indent: &str, fields: &[&str], mut item: Value) -> Result<()> {
        if self.arguments.output.is_json() {
            item["file"] = self.path.to_string_lossy().into();
            return writeln!(self.out, "{item}").map_err(of_output);
        }
        let fields: Vec<_> = fields.iter().map(|field| format!("{field}: {}", cell(&item[field]))).collect();
        writeln!(self.out, "{indent}{}", fields.join(" ")).map_err(of_output)
    }
}

fn describe_batch(batch: &Batch, position: usize, crc_ok: bool) -> Value {
    let header = batch.header();
    let marker = Marker::read(header, batch.body()).map(|marker| match marker.outcome {
        Outcome::Abort => "abort",
        Outcome::Commit => "commit",
    });
    json!({
        "base_offset": header.base_offset().0,
        "last_offset": header.last_offset().0,
        "count": header.record_count(),
        "position": position,
        "size": header.size(),
        "leader_epoch": header.leader_epoch().0,
        "max_timestamp": header.max_timestamp().0,
        "codec": header.codec().ok().map(|codec| codec.to_string()),
        "producer_id": header.producer_id().0,
        "producer_epoch": header.producer_epoch().0,
        "base_sequence": header.base_sequence(),
        "transactional": header.is_transactional(),
        "marker": marker,
        "crc_ok": crc_ok,
    })
}
