//! Arguments and outputters.
