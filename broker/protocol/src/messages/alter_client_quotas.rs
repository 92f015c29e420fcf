use crate::{ErrorCode, Wire};

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 1..)]
pub struct AlterClientQuotasRequest {
    pub entries: Vec<EntryRequest>,
    pub validate_only: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct EntryRequest {
    pub entity: Vec<Entity>,
    pub ops: Vec<Change>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Entity {
    pub entity_type: String,
    pub entity_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct Change {
    pub key: String,
    pub value: f64,
    pub remove: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
#[wire(flexible = 1..)]
pub struct AlterClientQuotasResponse {
    pub throttle_time_ms: i32,
    pub entries: Vec<EntryResponse>,
}

#[derive(Clone, Debug, Default, PartialEq, Wire)]
pub struct EntryResponse {
    pub error_code: ErrorCode,
    pub error_message: Option<String>,
    pub entity: Vec<Entity>,
}
