//! How our sockets behave among themselves, through the public API.

mod asynchronous;
mod endpoints;
mod lifecycle;
mod options;
mod poller;
mod proxy;
mod pubsub;
mod queues;
mod request_reply;
mod routing;
mod security;
mod split;
mod tampering;
