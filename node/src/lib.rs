//! The master: sessions, dispatch, content and runners.
