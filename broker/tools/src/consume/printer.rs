//! Records on standard output.

use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::Result;
use klamm_protocol::record::Record;

use crate::client::TopicPartition;
use crate::failure::of_output;
use crate::output::{self, Output};
use crate::property::{self, KEY_SEPARATOR, Property};

const FLAGS: [&str; 5] = ["print.timestamp", "print.partition", "print.offset", "print.headers", "print.key"];
const NULL_LITERAL: &str = "null.literal";

#[derive(clap::Args)]
#[command(next_help_heading = "Printing")]
pub struct Layout {
    /// Print the timestamp, in milliseconds, before the value
    #[arg(long)]
    print_timestamp: bool,

    /// Likewise the partition
    #[arg(long)]
    print_partition: bool,

    /// Likewise the offset
    #[arg(long)]
    print_offset: bool,

    /// Likewise the headers, as KEY=VALUE,...
    #[arg(long)]
    print_headers: bool,

    /// Likewise the key
    #[arg(long)]
    print_key: bool,

    /// What stands between these; \t is a tab
    #[arg(long, short, value_name = "SEP", default_value = "\\t")]
    key_separator: String,

    /// What stands for a null key or value
    #[arg(long, value_name = "TEXT", default_value = "null")]
    null_marker: String,

    /// The same in Kafka's words, such as print.key=true, key.separator=SEP or null.literal=TEXT; may be repeated
    #[arg(long, visible_alias = "formatter-property", value_name = "KEY=VALUE")]
    #[arg(value_parser = |text: &str| property::parse(text, &FLAGS, &[KEY_SEPARATOR, NULL_LITERAL]))]
    property: Vec<Property>,

    #[command(flatten)]
    output: Output,
}

impl Layout {
    /// With the properties turned into flags, and `\t` into a tab.
    fn resolved(&self) -> Layout {
        let [timestamp, partition, offset, headers, key] =
            FLAGS.map(|name| property::is_on(&self.property, name));
        let text = |name| property::text(&self.property, name);
        Layout {
            print_timestamp: self.print_timestamp || timestamp,
            print_partition: self.print_partition || partition,
            print_offset: self.print_offset || offset,
            print_headers: self.print_headers || headers,
            print_key: self.print_key || key,
            key_separator: text(KEY_SEPARATOR).unwrap_or(&self.key_separator).replace("\\t", "\t"),
            null_marker: text(NULL_LITERAL).unwrap_or(&self.null_marker).to_owned(),
            property: Vec::new(),
            output: self.output,
        }
    }
}

pub struct Printer {
    layout: Layout,
    out: BufWriter<StdoutLock<'static>>,
    count: u64,
    limit: Option<u64>,
}

impl Printer {
    pub fn new(layout: &Layout, limit: Option<u64>) -> Printer {
        let out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
        Printer { layout: layout.resolved(), out, count: 0, limit }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn is_done(&self) -> bool {
        self.limit == Some(self.count)
    }

    pub fn print(&mut self, partition: &TopicPartition, record: &Record) -> Result<()> {
        self.count += 1;
        if !self.layout.output.is_json() {
            return self.print_text(partition, record).map_err(of_output);
        }
        let mut json = output::record(record);
        (json["topic"], json["partition"]) = (partition.topic.as_str().into(), partition.index.0.into());
        writeln!(self.out, "{json}").map_err(of_output)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.out.flush().map_err(of_output)
    }

    fn print_text(&mut self, partition: &TopicPartition, record: &Record) -> io::Result<()> {
        let (layout, out, separator) = (&self.layout, &mut self.out, &self.layout.key_separator);
        let null = layout.null_marker.as_bytes();
        for (is_wanted, number) in [
            (layout.print_timestamp, record.timestamp.0),
            (layout.print_partition, partition.index.0.into()),
            (layout.print_offset, record.offset.0),
        ] {
            if is_wanted {
                write!(out, "{number}{separator}")?;
            }
        }
        if layout.print_headers {
            let headers: Vec<_> =
                record.headers().map(|(key, value)| [key, value.unwrap_or(null)].join(&b'=')).collect();
            out.write_all(&headers.join(&b','))?;
            out.write_all(separator.as_bytes())?;
        }
        if layout.print_key {
            out.write_all(record.key.unwrap_or(null))?;
            out.write_all(separator.as_bytes())?;
        }
        out.write_all(record.value.unwrap_or(null))?;
        out.write_all(b"\n")
    }
}
