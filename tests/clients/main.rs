//! The real binary, judged by clients and servers that others wrote.

mod grpc;
mod http;
mod openssl;
