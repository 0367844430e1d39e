//! rightsize
