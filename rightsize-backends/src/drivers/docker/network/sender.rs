//! A Linux program of four system calls, which sends one batch of messages to netfilter.
//!
//! It must run in any image, on an engine that may not have our system or our processor. Cargo
//! cannot build that for a user, so its code is written out here. In C it would be:
//!
//! ```c
//! int s = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, NETLINK_NETFILTER);
//! write(s, batch, length);
//! int answer[5] = { [4] = -EPROTONOSUPPORT };  // stays so if either call has failed
//! read(s, answer, 20);                         // the kernel has answered within `write`
//! exit(-answer[4]);
//! ```
//!
//! The code is followed by `length`, in four bytes, and then by `batch`.

use crate::{Failure, Result};

const EM_X86_64: u16 = 62;
const EM_AARCH64: u16 = 183;

#[rustfmt::skip]
const X86_64: &[&[u8]] = &[
    b"\xb8\x29\0\0\0",                   // mov eax, SYS_socket
    b"\xbf\x10\0\0\0",                   // mov edi, AF_NETLINK
    b"\xbe\x03\x08\0\0",                 // mov esi, SOCK_RAW | SOCK_NONBLOCK
    b"\xba\x0c\0\0\0",                   // mov edx, NETLINK_NETFILTER
    b"\x0f\x05",                         // syscall
    b"\x89\xc7",                         // mov edi, eax
    b"\xb8\x01\0\0\0",                   // mov eax, SYS_write
    b"\x48\x8d\x35\x2a\0\0\0",           // lea rsi, [rip + batch]
    b"\x8b\x56\xfc",                     // mov edx, [rsi - 4]
    b"\x0f\x05",                         // syscall
    b"\xc7\x44\x24\x10\xa3\xff\xff\xff", // mov dword [rsp + 16], -EPROTONOSUPPORT
    b"\x31\xc0",                         // xor eax, eax (SYS_read)
    b"\x48\x89\xe6",                     // mov rsi, rsp
    b"\xba\x14\0\0\0",                   // mov edx, 20
    b"\x0f\x05",                         // syscall
    b"\x8b\x7c\x24\x10",                 // mov edi, [rsp + 16]
    b"\xf7\xdf",                         // neg edi
    b"\xb8\x3c\0\0\0",                   // mov eax, SYS_exit
    b"\x0f\x05",                         // syscall
];

const AARCH64: &[u32] = &[
    0xd280_18c8, // mov x8, SYS_socket
    0xd280_0200, // mov x0, AF_NETLINK
    0xd281_0061, // mov x1, SOCK_RAW | SOCK_NONBLOCK
    0xd280_0182, // mov x2, NETLINK_NETFILTER
    0xd400_0001, // svc 0
    0xaa00_03f3, // mov x19, x0
    0xd280_0808, // mov x8, SYS_write
    0x1000_01e1, // adr x1, batch
    0xb85f_c022, // ldur w2, [x1, -4]
    0xd400_0001, // svc 0
    0x1280_0b83, // mov w3, -EPROTONOSUPPORT
    0xb900_13e3, // str w3, [sp, 16]
    0xd280_07e8, // mov x8, SYS_read
    0xaa13_03e0, // mov x0, x19
    0x9100_03e1, // mov x1, sp
    0xd280_0282, // mov x2, 20
    0xd400_0001, // svc 0
    0xb940_13e0, // ldr w0, [sp, 16]
    0x4b00_03e0, // neg w0, w0
    0xd280_0ba8, // mov x8, SYS_exit
    0xd400_0001, // svc 0
];

/// It exits with 0, or with the number of the kernel's error.
pub(super) fn program(architecture: &str, batch: &[u8]) -> Result<Vec<u8>> {
    let (machine, code) = match architecture {
        "x86_64" => (EM_X86_64, X86_64.concat()),
        "aarch64" => (EM_AARCH64, AARCH64.iter().flat_map(|it| it.to_le_bytes()).collect()),
        other => return Err(Failure::unsupported(format!("partitions on {other}"))),
    };
    Ok(executable(machine, &[&code[..], &(batch.len() as u32).to_le_bytes(), batch].concat()))
}

/// A static `elf(5)` file that is loaded whole, and starts at the first byte of `body`.
fn executable(machine: u16, body: &[u8]) -> Vec<u8> {
    const FILE_HEADER: u16 = 64;
    const PROGRAM_HEADER: u16 = 56;
    const HEADERS: u64 = (FILE_HEADER + PROGRAM_HEADER) as u64;
    const ADDRESS: u64 = 0x40_0000;
    const LARGEST_PAGE: u64 = 0x1_0000;
    const ET_EXEC: u16 = 2;
    const EV_CURRENT: u32 = 1;
    const PT_LOAD: u32 = 1;
    const PF_R_X: u32 = 0b101;

    let size = HEADERS + body.len() as u64;
    // 64 bits, little-endian.
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([ET_EXEC, machine].map(u16::to_le_bytes).concat());
    file.extend(EV_CURRENT.to_le_bytes());
    // The entry, where the program header is, and that there are no sections and no flags.
    file.extend([ADDRESS + HEADERS, FILE_HEADER.into(), 0].map(u64::to_le_bytes).concat());
    file.extend(0u32.to_le_bytes());
    file.extend([FILE_HEADER, PROGRAM_HEADER, 1, 0, 0, 0].map(u16::to_le_bytes).concat());
    file.extend([PT_LOAD, PF_R_X].map(u32::to_le_bytes).concat());
    file.extend([0, ADDRESS, ADDRESS, size, size, LARGEST_PAGE].map(u64::to_le_bytes).concat());
    [&file, body].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The contract runs only the one of this machine's processor.
    #[test]
    fn each_program_points_at_its_batch() {
        let code = X86_64.concat();
        let lea = code.windows(3).position(|it| it == b"\x48\x8d\x35").unwrap();
        assert_eq!(lea + 7 + usize::from(code[lea + 3]), code.len() + 4);

        let adr = AARCH64.iter().position(|it| it >> 24 == 0x10).unwrap();
        assert_eq!(adr + (AARCH64[adr] >> 5 & 0x7_ffff) as usize, AARCH64.len() + 1);
    }
}
