//! Users, ACLs and quotas, which are all rights on the cluster.

use std::mem::take;

use klamm_metadata::Refusal;
use klamm_protocol::messages::*;
use klamm_security::Operation::{Alter, AlterConfigs, Describe, DescribeConfigs};

use super::{DENIAL, Guarded, Permissions, Ruling, denial_message, on_the_cluster, open_to_all};
use crate::api;

open_to_all! {
    sasl_handshake::SaslHandshakeRequest,
    sasl_authenticate::SaslAuthenticateRequest,
}

on_the_cluster! {
    describe_acls::DescribeAclsRequest: Describe, error_message;
    describe_client_quotas::DescribeClientQuotasRequest: DescribeConfigs, error_message;
}

/// For changes, whose handlers know how to refuse each item.
macro_rules! refused_by_item {
    ($($module:ident::$request:ident: $operation:ident;)*) => {$(
        impl Guarded for $module::$request {
            fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
                Ruling::whole(may.check_cluster($operation), |code| {
                    api::security::$module::refuse(take(self), Refusal::new(code, DENIAL))
                })
            }
        }
    )*};
}

refused_by_item! {
    create_acls::CreateAclsRequest: Alter;
    delete_acls::DeleteAclsRequest: Alter;
    alter_client_quotas::AlterClientQuotasRequest: AlterConfigs;
    alter_user_scram_credentials::AlterUserScramCredentialsRequest: Alter;
}

impl Guarded for describe_user_scram_credentials::DescribeUserScramCredentialsRequest {
    fn rule(&mut self, may: &Permissions<'_>) -> Ruling<Self::Response> {
        Ruling::whole(may.check_cluster(Describe), |error_code| {
            // As in Kafka, the answers do not repeat the names.
            let answer = describe_user_scram_credentials::UserResponse { error_code, ..Default::default() };
            let results = vec![answer; self.users.as_ref().map_or(0, Vec::len)];
            Self::Response { error_code, error_message: denial_message(), results, ..Default::default() }
        })
    }
}
