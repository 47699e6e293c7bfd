//! ZMTP 3.x, the ZeroMQ wire protocol, as a state machine without I/O.
