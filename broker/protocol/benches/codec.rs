//! The messages on a record's path, by the number of partitions that they name.

use bytes::{Bytes, BytesMut};
use divan::Bencher;
use klamm_protocol::messages::fetch::{self, FetchPartition, FetchRequest, FetchResponse, FetchTopic};
use klamm_protocol::messages::produce::{self, PartitionData, ProduceRequest, ProduceResponse, TopicData};
use klamm_protocol::{Records, Request, RequestFrame, Response, encode_request, encode_response};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PARTITIONS: [usize; 2] = [1, 100];
const PRODUCE_VERSION: i16 = 13;
const FETCH_VERSION: i16 = 17;

fn main() {
    divan::main();
}

fn decode<R: Request + PartialEq>(bencher: Bencher, version: i16, request: &R) {
    let mut frame = BytesMut::new();
    encode_request(&mut frame, 1, version, "bench", request).expect("it fits a frame");
    let frame = frame.freeze().slice(4..);
    let decode = || RequestFrame::parse(frame.clone())?.body::<R>();
    assert_eq!(decode().as_ref(), Ok(request));
    bencher.bench_local(|| drop(divan::black_box(decode())));
}

fn encode(bencher: Bencher, version: i16, response: &impl Response) {
    let mut output = BytesMut::new();
    bencher.bench_local(|| {
        output.clear();
        encode_response(&mut output, 1, version, divan::black_box(response)).expect("it fits a frame");
    });
}

#[divan::bench(args = PARTITIONS)]
fn decode_produce(bencher: Bencher, partitions: usize) {
    let part = PartitionData { records: Bytes::from(vec![0; 1024]).into(), ..Default::default() };
    let topic = TopicData { partition_data: vec![part; partitions], ..Default::default() };
    decode(bencher, PRODUCE_VERSION, &ProduceRequest { topic_data: vec![topic], ..Default::default() });
}

#[divan::bench(args = PARTITIONS)]
fn encode_produce_reply(bencher: Bencher, partitions: usize) {
    let partition_responses = vec![produce::PartitionResponse::default(); partitions];
    let topic = produce::TopicResponse { partition_responses, ..Default::default() };
    encode(bencher, PRODUCE_VERSION, &ProduceResponse { responses: vec![topic], ..Default::default() });
}

#[divan::bench(args = PARTITIONS)]
fn decode_fetch(bencher: Bencher, partitions: usize) {
    let topic = FetchTopic { partitions: vec![FetchPartition::default(); partitions], ..Default::default() };
    decode(bencher, FETCH_VERSION, &FetchRequest { topics: vec![topic], ..Default::default() });
}

#[divan::bench(args = PARTITIONS)]
fn encode_fetch_reply(bencher: Bencher, partitions: usize) {
    let part = fetch::PartitionResponse { records: Records::Deferred(1024), ..Default::default() };
    let topic = fetch::TopicResponse { partitions: vec![part; partitions], ..Default::default() };
    encode(bencher, FETCH_VERSION, &FetchResponse { responses: vec![topic], ..Default::default() });
}
