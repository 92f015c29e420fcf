//! A producer's batch from its bytes to its acceptance: the CRC, decompression and every record.

use divan::Bencher;
use divan::counter::{BytesCount, ItemsCount};
use klamm_protocol::Timestamp;
use klamm_protocol::record::{BatchBuilder, BatchRules, Codec, Sender};

const NOW: Timestamp = Timestamp(1_800_000_000_000);

fn main() {
    divan::main();
}

/// Throughput counts the bytes before compression.
fn validate(bencher: Bencher, codec: Codec, values: &[Vec<u8>]) {
    let mut builder = BatchBuilder::new(codec);
    values.iter().for_each(|value| builder.push(NOW, None, Some(value)));
    let size = builder.size();
    let batch = builder.finish().expect("it has records").to_bytes();
    let (rules, sender) = (BatchRules::default(), Sender { may_use_zstd: true, has_transactional_id: false });
    bencher
        .counter(BytesCount::new(size))
        .counter(ItemsCount::new(values.len()))
        .bench_local(|| rules.validate(divan::black_box(&batch), sender, NOW).expect("it is valid"));
}

#[divan::bench(args = [1, 1000])]
fn records_of_1_kib(bencher: Bencher, records: usize) {
    validate(bencher, Codec::None, &vec![vec![7; 1024]; records]);
}

#[divan::bench(args = Codec::ALL)]
fn json_in_16_kib(bencher: Bencher, codec: Codec) {
    let event = |number: u64| {
        let scattered = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (user, cents) = (scattered % 100_000, scattered % 9_973);
        format!(
            r#"{{"id":"{scattered:016x}","user":"user-{user:05}","event":"purchase","currency":"EUR","cents":{cents}}}"#
        )
    };
    validate(bencher, codec, &Vec::from_iter((0..150).map(|number| event(number).into_bytes())));
}
