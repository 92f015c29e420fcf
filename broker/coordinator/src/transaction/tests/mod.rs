mod formats;
mod limits;
mod listing;
mod orders;
mod rig;
mod table;
mod time;
mod waiting;
