use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 1..)]
pub struct DescribeClientQuotasRequest {
    pub components: Vec<Component>,
    pub strict: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Component {
    pub entity_type: String,
    pub match_type: i8,
    pub r#match: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 1..)]
pub struct DescribeClientQuotasResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub entries: Option<Vec<Entry>>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Entry {
    pub entity: Vec<Entity>,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Entity {
    pub entity_type: String,
    pub entity_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Value {
    pub key: String,
    pub value: f64,
}
