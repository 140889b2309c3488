//! Heartbeats and failover on a real network. A fault takes long, so many Allocations share each one, and each is
//! named after the case that it shows.

mod controller;
mod cut;
mod disks;
mod healing;
mod outages;
mod schedules;
mod sets;
mod starved;
mod steady;
mod writer;
