//! Logins, ACLs and quotas. The differential suite compares what each single right allows with Apache Kafka.

mod acls;
mod logins;
mod quotas;

fn sasl(mechanism: &str, user: &str, password: &str) -> Vec<String> {
    let login = format!("security.protocol=sasl_plaintext sasl.mechanism={mechanism} sasl.username={user}");
    login.split(' ').map(str::to_owned).chain([format!("sasl.password={password}")]).collect()
}
