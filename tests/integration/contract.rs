//! The contract, on the backend that `RIGHTSIZE_BACKEND` names.

rightsize::contract::suite!();
