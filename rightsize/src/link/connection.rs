//! A client's connection, and the one to the server that goes with it.

use std::time::Instant;

use super::flow::Flow;
use super::lane::Lanes;
use super::socket::Socket;

/// Dropping it resets both ends.
pub(super) struct Connection {
    pub(super) client: Socket,
    pub(super) server: Socket,
    /// Which of the server's addresses it is trying. `None` once it has connected.
    pub(super) attempt: Option<usize>,
    /// When it is in the relay's list of timers.
    pub(super) wake_at: Option<Instant>,
    requests: Flow,
    replies: Flow,
}

pub(super) enum Progress {
    /// It goes on at this time, or else at an event.
    Waiting(Option<Instant>),
    /// Both ends have closed in good order.
    Closed,
    /// One end is gone, and all that it sent has been passed on.
    ClientLost,
    ServerLost,
    /// One end is gone, and the other only goes on writing.
    Abandoned,
}

impl Connection {
    pub(super) fn new(client: Socket, server: Socket, attempt: usize) -> Self {
        let (requests, replies) = (Flow::default(), Flow::default());
        Self { client, server, attempt: Some(attempt), wake_at: None, requests, replies }
    }

    pub(super) fn advance(&mut self, lanes: &mut Lanes, buffer: &mut [u8]) -> Progress {
        let Self { client, server, requests, replies, .. } = self;
        let had_client_failed = client.has_failed();
        let for_requests = requests.advance(client, server, &mut lanes.to_server, buffer);
        let for_replies = replies.advance(server, client, &mut lanes.to_client, buffer);
        if client.is_past_grace || server.is_past_grace {
            Progress::Abandoned
        } else if requests.is_done() && client.has_failed() {
            Progress::ClientLost
        } else if replies.is_done() && server.has_failed() {
            Progress::ServerLost
        } else if requests.is_done() && replies.is_done() {
            Progress::Closed
        } else if client.has_failed() && !had_client_failed {
            // The replies have found that out, after the requests had their turn.
            Progress::Waiting(Some(Instant::now()))
        } else {
            Progress::Waiting(earlier(for_requests, for_replies))
        }
    }

    pub(super) fn cancel_bookings(&mut self) {
        self.requests.cancel_booking();
        self.replies.cancel_booking();
    }

    /// Discards what is under way, and gives the client's socket and the server's.
    pub(super) fn into_sockets(mut self, lanes: &mut Lanes) -> (Socket, Socket) {
        self.requests.abandon(&mut lanes.to_server);
        self.replies.abandon(&mut lanes.to_client);
        (self.client, self.server)
    }
}

/// Of two timers, either of which may be unset.
pub(super) fn earlier(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        _ => one.or(other),
    }
}
