use std::collections::BTreeMap;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_user_scram_credentials::{
    CredentialInfo, DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse, UserResponse,
};
use klamm_security::User;

use crate::api::Context;

pub async fn handle(
    cx: &Context<'_>,
    request: DescribeUserScramCredentialsRequest,
) -> DescribeUserScramCredentialsResponse {
    let image = cx.broker.image();
    let (users, mut mentions) = (&image.access().users, BTreeMap::<_, usize>::new());
    request.users.into_iter().flatten().for_each(|user| *mentions.entry(user.name).or_default() += 1);
    let refuse = |user, error_code, reason: &str| UserResponse {
        user,
        error_code,
        error_message: Some(reason.to_owned()),
        credential_infos: Vec::new(),
    };
    let by_name = |(name, mentions): (String, usize)| match (users.named(&name), mentions) {
        (Some(user), 1) => describe(user),
        (None, 1) => refuse(name, ErrorCode::RESOURCE_NOT_FOUND, "The user has no credential."),
        _ => refuse(name, ErrorCode::DUPLICATE_RESOURCE, "The request names this user more than once."),
    };
    let results = if mentions.is_empty() {
        users.iter().map(describe).collect()
    } else {
        mentions.into_iter().map(by_name).collect()
    };
    DescribeUserScramCredentialsResponse { results, ..Default::default() }
}

fn describe(user: &User) -> UserResponse {
    let infos = user
        .credentials
        .iter()
        .map(|it| CredentialInfo { mechanism: it.hash as i8, iterations: it.iterations });
    UserResponse { user: user.name.clone(), credential_infos: infos.collect(), ..Default::default() }
}
