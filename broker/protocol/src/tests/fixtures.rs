//! Headers, framing and the newest versions, byte by byte.

use bytes::{Bytes, BytesMut};

use crate::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use crate::messages::delete_groups::{self, DeleteGroupsResponse};
use crate::messages::describe_log_dirs::{DescribeLogDirsResponse, LogDir};
use crate::messages::fetch::{self, FetchResponse};
use crate::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use crate::messages::produce::{self, ProduceRequest};
use crate::messages::{offset_commit, offset_fetch};
use crate::*;

fn parse(frame: &'static [u8]) -> RequestFrame {
    RequestFrame::parse(Bytes::from_static(frame)).unwrap()
}

fn response_frame<R: Response>(response: &R, version: i16) -> BytesMut {
    let mut buffer = BytesMut::new();
    assert_eq!(encode_response(&mut buffer, 7, version, response), Ok(vec![]));
    buffer
}

fn heartbeat() -> HeartbeatRequest {
    let (group_id, member_id) = ("g".into(), "m".into());
    HeartbeatRequest { group_id, generation_id: Generation(2), member_id, group_instance_id: None }
}

#[test]
fn the_client_id_keeps_its_int16_length_in_a_flexible_header() {
    for (version, want) in [
        (0, &b"\0\0\0\x16\0\x0c\0\0\0\0\0\x07\0\x02id\0\x01g\0\0\0\x02\0\x01m"[..]),
        (4, b"\0\0\0\x17\0\x0c\0\x04\0\0\0\x07\0\x02id\0\x02g\0\0\0\x02\x02m\0\0"),
    ] {
        let mut buffer = BytesMut::new();
        encode_request(&mut buffer, 7, version, "id", &heartbeat()).unwrap();
        assert_eq!(buffer, want);
        let frame = parse(&want[4..]);
        let (api_key, client_id) = (ApiKey::HEARTBEAT, Some("id".into()));
        assert_eq!(
            frame.header,
            RequestHeader { api_key, api_version: version, correlation_id: 7, client_id }
        );
        assert_eq!(frame.body(), Ok(heartbeat()));
    }
}

#[test]
fn unknown_tags_and_trailing_bytes_are_ignored() {
    let frame = parse(b"\0\x0c\0\x04\0\0\0\x07\xff\xff\x01\x09\x02ab\x02g\0\0\0\x02\x02m\0\x01\x63\x01zmore");
    assert_eq!(frame.header.client_id, None);
    assert_eq!(frame.body(), Ok(heartbeat()));
}

#[test]
fn a_client_id_need_not_be_utf8() {
    assert_eq!(parse(b"\0\x12\0\0\0\0\0\x07\0\x02a\xe9").header.client_id.unwrap(), "a\u{fffd}");
}

#[test]
fn the_header_of_an_unknown_version_is_readable_and_its_body_is_not() {
    let frame = parse(b"\0\x12\0\x63\0\0\0\x07\xff\xff");
    assert_eq!(frame.header.correlation_id, 7);
    let refusal = DecodeError::UnsupportedVersion { api: "ApiVersions", version: 99 };
    assert_eq!(frame.body::<ApiVersionsRequest>(), Err(refusal));
}

#[test]
fn flexible_response_headers_have_tags_except_in_api_versions() {
    let frame = response_frame(&HeartbeatResponse::default(), 4);
    assert_eq!(frame, b"\0\0\0\x0c\0\0\0\x07\0\0\0\0\0\0\0\0"[..]);
    assert_eq!(decode_response(&frame.freeze().slice(4..), 4), Ok((7, HeartbeatResponse::default())));

    let frame = response_frame(&ApiVersionsResponse::default(), 3);
    assert_eq!(frame, b"\0\0\0\x0c\0\0\0\x07\0\0\x01\0\0\0\0\0"[..]);
    assert_eq!(decode_response(&frame.freeze().slice(4..), 3), Ok((7, ApiVersionsResponse::default())));
}

#[test]
fn a_refused_api_versions_request_is_answered_in_version_0() {
    let frame = Bytes::from_static(b"\0\0\0\x07\0\x23\0\0\0\x01\0\x12\0\0\0\x02");
    let (_, response) = decode_response::<ApiVersionsResponse>(&frame, 5).unwrap();
    assert_eq!(response.error_code, ErrorCode::UNSUPPORTED_VERSION);
    assert_eq!(
        response.api_keys,
        [ApiVersion { api_key: ApiKey::API_VERSIONS, min_version: 0, max_version: 2 }]
    );
}

#[test]
fn a_frame_size_is_checked_against_the_limit() {
    assert_eq!(frame_size([0, 0, 1, 0], 256), Ok(256));
    assert_eq!(frame_size([0, 0, 1, 1], 256), Err(DecodeError::FrameSize { size: 257, limit: 256 }));
    assert_eq!(frame_size([0xff; 4], 256), Err(DecodeError::FrameSize { size: -1, limit: 256 }));
}

fn fetched(records: impl IntoIterator<Item = Records>) -> FetchResponse {
    let partitions = records
        .into_iter()
        .map(|records| fetch::PartitionResponse { records, ..Default::default() })
        .collect();
    FetchResponse {
        responses: vec![fetch::TopicResponse { partitions, ..Default::default() }],
        ..Default::default()
    }
}

#[test]
fn filling_the_gaps_gives_the_frame_with_its_records() {
    let payloads = [Bytes::from(vec![1; 300]), Bytes::new(), Bytes::from(vec![2; 5])];
    for version in [4, 18] {
        let mut buffer = BytesMut::from("earlier");
        let deferred = fetched(payloads.iter().map(|payload| Records::Deferred(payload.len())));
        let gaps = encode_response(&mut buffer, 7, version, &deferred).unwrap();
        let mut sent = buffer.to_vec();
        for (gap, payload) in gaps.iter().zip(&payloads).rev() {
            assert_eq!(gap.len, payload.len());
            sent.splice(gap.position..gap.position, payload.iter().copied());
        }
        assert_eq!(
            sent["earlier".len()..],
            response_frame(&fetched(payloads.clone().map(Records::Bytes)), version)
        );
    }
}

#[test]
fn what_cannot_be_encoded_leaves_the_buffer_as_it_was() {
    let mut buffer = BytesMut::from("earlier");
    let long = HeartbeatRequest { member_id: "x".repeat(32768), ..heartbeat() };
    for version in [0, 4] {
        assert_eq!(
            encode_request(&mut buffer, 7, version, "", &long),
            Err(EncodeError::StringTooLong(32768))
        );
    }
    let huge = fetched([Records::Deferred(1 << 30), Records::Deferred(1 << 30)]);
    assert!(matches!(encode_response(&mut buffer, 7, 18, &huge), Err(EncodeError::TooLong(_))));
    assert_eq!(encode_into(&mut buffer, &Records::Deferred(1), 0), Err(EncodeError::MisplacedDeferral));
    assert_eq!(buffer, "earlier");
}

#[test]
fn produced_records_are_not_copied() {
    let records = Bytes::from_static(b"batches").into();
    let partition_data = vec![produce::PartitionData { index: PartitionIndex(0), records }];
    let topic_data = vec![produce::TopicData { partition_data, ..Default::default() }];
    let mut buffer = BytesMut::new();
    encode_request(&mut buffer, 7, 13, "", &ProduceRequest { topic_data, ..Default::default() }).unwrap();
    let frame = buffer.freeze().slice(4..);
    let request: ProduceRequest = RequestFrame::parse(frame.clone()).unwrap().body().unwrap();
    let records = request.topic_data[0].partition_data[0].records.clone().into_bytes();
    assert_eq!(records, "batches");
    assert!(frame.as_ptr_range().contains(&records.as_ptr()));
}

#[test]
fn fields_newer_than_the_reference_codec() {
    let request =
        ApiVersionsRequest { cluster_id: Some("c".into()), node_id: NodeId(3), ..Default::default() };
    assert_eq!(to_bytes(&request, 5).unwrap(), b"\x01\x01\x02c\0\0\0\x03\0"[..]);

    let group = delete_groups::GroupResponse { error_message: Some("e".into()), ..Default::default() };
    let response = DeleteGroupsResponse { throttle_time_ms: 0, results: vec![group] };
    assert_eq!(to_bytes(&response, 3).unwrap(), b"\0\0\0\0\x02\x01\0\0\x02e\0\0"[..]);

    let results = vec![LogDir { is_cordoned: true, ..Default::default() }];
    let response = DescribeLogDirsResponse { results, ..Default::default() };
    let want = [&b"\0\0\0\0\0\0\x02\0\0\x01\x01"[..], &[0xff; 16], b"\x01\0\0"].concat();
    assert_eq!(to_bytes(&response, 5).unwrap(), want);
}

#[test]
fn offsets_go_by_topic_id_from_version_10() {
    fn assert_by_id<T: Wire>(topic: T) {
        let mut buffer = BytesMut::new();
        topic.encode(&mut Encoder::new(&mut buffer, 10, true));
        assert_eq!(buffer, b"0123456789abcdef\x01\0"[..]);
    }
    let (name, topic_id) = (|| "unsent".to_owned(), TopicId(*b"0123456789abcdef"));
    assert_by_id(offset_commit::TopicRequest { name: name(), topic_id, partitions: vec![] });
    assert_by_id(offset_commit::TopicResponse { name: name(), topic_id, partitions: vec![] });
    assert_by_id(offset_fetch::TopicRequest { name: name(), topic_id, partition_indexes: vec![] });
    assert_by_id(offset_fetch::TopicResponse { name: name(), topic_id, partitions: vec![] });
}
