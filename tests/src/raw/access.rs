//! Logging in, and the requests that change users, ACLs and quotas.

use anyhow::Result;
use klamm_protocol::messages::alter_client_quotas::{AlterClientQuotasRequest, Change, Entity, EntryRequest};
use klamm_protocol::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, Deletion, Upsertion,
};
use klamm_protocol::messages::create_acls::{CreateAclsRequest, Creation};
use klamm_protocol::messages::delete_acls::{DeleteAclsRequest, Filter};
use klamm_protocol::messages::describe_acls::DescribeAclsRequest;
use klamm_protocol::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_protocol::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_security::ScramHash;

use super::{Connection, only, succeeded};

// Each list is in the order of Kafka's numbers, from 2.
const KINDS: &str = "Topic Group Cluster TransactionalId";
const OPERATIONS: &str =
    "All Read Write Create Delete Alter Describe ClusterAction DescribeConfigs AlterConfigs IdempotentWrite";
const PERMISSIONS: &str = "deny allow";
const ANY: i8 = 1;

/// From text such as `allow Read Topic orders`. A name that ends in `..` is a prefix, and a host may follow.
pub fn acl(user: &str, text: &str) -> Creation {
    let words: Vec<_> = text.split(' ').collect();
    let number =
        |list: &str, word| 2 + list.split(' ').position(|it| it == word).expect("a known word") as i8;
    let name = words.get(3).unwrap_or(&"kafka-cluster");
    Creation {
        permission_type: number(PERMISSIONS, words[0]),
        operation: number(OPERATIONS, words[1]),
        resource_type: number(KINDS, words[2]),
        resource_name: name.strip_suffix("..").unwrap_or(name).to_owned(),
        resource_pattern_type: if name.ends_with("..") { 4 } else { 3 },
        principal: format!("User:{user}"),
        host: words.get(4).unwrap_or(&"*").to_string(),
    }
}

/// All of them, for `None`.
pub fn describe_acls_of(user: Option<&str>) -> DescribeAclsRequest {
    DescribeAclsRequest {
        resource_type_filter: ANY,
        pattern_type_filter: ANY,
        principal_filter: user.map(|user| format!("User:{user}")),
        operation: ANY,
        permission_type: ANY,
        ..Default::default()
    }
}

pub fn delete_acls_of(user: &str) -> DeleteAclsRequest {
    let filter = Filter {
        resource_type_filter: ANY,
        pattern_type_filter: ANY,
        principal_filter: Some(format!("User:{user}")),
        operation: ANY,
        permission_type: ANY,
        ..Default::default()
    };
    DeleteAclsRequest { filters: vec![filter] }
}

/// With `None`, deletes the credential.
pub fn set_password(user: &str, hash: ScramHash, password: Option<&str>) -> AlterUserScramCredentialsRequest {
    let (name, mechanism, iterations, salt) = (user.to_owned(), hash as i8, 4096, "pepper");
    let Some(password) = password else {
        return AlterUserScramCredentialsRequest {
            deletions: vec![Deletion { name, mechanism }],
            upsertions: vec![],
        };
    };
    let salted_password = hash.stretch(&password.into(), salt.as_bytes(), iterations).into();
    let upsertion = Upsertion { name, mechanism, iterations, salt: salt.into(), salted_password };
    AlterUserScramCredentialsRequest { deletions: vec![], upsertions: vec![upsertion] }
}

/// `entity` is as in `user=alice client-id`, where a type alone is its default. `None` removes the quota.
pub fn set_quota(entity: &str, key: &str, value: Option<f64>) -> AlterClientQuotasRequest {
    let part = |text: &str| {
        let (kind, name) = text.split_once('=').map_or((text, None), |(kind, name)| (kind, Some(name)));
        Entity { entity_type: kind.to_owned(), entity_name: name.map(str::to_owned) }
    };
    let ops = vec![Change { key: key.to_owned(), value: value.unwrap_or_default(), remove: value.is_none() }];
    let entry = EntryRequest { entity: entity.split_whitespace().map(part).collect(), ops };
    AlterClientQuotasRequest { entries: vec![entry], validate_only: false }
}

pub fn plain_message(user: &str, password: &str) -> SaslAuthenticateRequest {
    SaslAuthenticateRequest { auth_bytes: format!("\0{user}\0{password}").into() }
}

impl Connection {
    /// With PLAIN.
    pub fn log_in(&mut self, user: &str, password: &str) -> Result<()> {
        succeeded(self.call(1, &SaslHandshakeRequest { mechanism: "PLAIN".to_owned() })?.error_code)?;
        succeeded(self.call(2, &plain_message(user, password))?.error_code)
    }

    pub fn set_password(&mut self, user: &str, hash: ScramHash, password: Option<&str>) -> Result<()> {
        succeeded(only(self.call(0, &set_password(user, hash, password))?.results)?.error_code)
    }

    pub fn set_quota(&mut self, entity: &str, key: &str, value: Option<f64>) -> Result<()> {
        succeeded(only(self.call(1, &set_quota(entity, key, value))?.entries)?.error_code)
    }

    pub fn add_acls(&mut self, user: &str, texts: &[&str]) -> Result<()> {
        let creations = texts.iter().map(|text| acl(user, text)).collect();
        self.call(3, &CreateAclsRequest { creations })?
            .results
            .iter()
            .try_for_each(|it| succeeded(it.error_code))
    }
}
