//! An nftables table that judges IPv4 packets by their source, in the words of the kernel's
//! `linux/netfilter/nf_tables.h`.

use std::net::Ipv4Addr;

use crate::host::netlink::{ACKNOWLEDGE, CREATE, attribute, message, text};

const NLM_F_APPEND: u16 = 0x800;
const NLA_F_NESTED: u16 = 0x8000;

const NFNL_SUBSYS_NFTABLES: u16 = 10;
const NFNL_MSG_BATCH_BEGIN: u16 = 16;
const NFNL_MSG_BATCH_END: u16 = 17;
const NFT_MSG_NEWTABLE: u16 = 0;
const NFT_MSG_DELTABLE: u16 = 2;
const NFT_MSG_NEWCHAIN: u16 = 3;
const NFT_MSG_NEWRULE: u16 = 6;

/// The first attribute of a table, a chain and a rule alike.
const NFTA_TABLE_NAME: u16 = 1;
const NFTA_CHAIN_NAME: u16 = 3;
const NFTA_CHAIN_HOOK: u16 = 4;
const NFTA_HOOK_HOOKNUM: u16 = 1;
const NFTA_HOOK_PRIORITY: u16 = 2;
const NFTA_RULE_CHAIN: u16 = 2;
const NFTA_RULE_EXPRESSIONS: u16 = 4;
const NFTA_LIST_ELEM: u16 = 1;
const NFTA_EXPR_NAME: u16 = 1;
const NFTA_EXPR_DATA: u16 = 2;
const NFTA_PAYLOAD_DREG: u16 = 1;
const NFTA_PAYLOAD_BASE: u16 = 2;
const NFTA_PAYLOAD_OFFSET: u16 = 3;
const NFTA_PAYLOAD_LEN: u16 = 4;
const NFTA_CMP_SREG: u16 = 1;
const NFTA_CMP_OP: u16 = 2;
const NFTA_CMP_DATA: u16 = 3;
const NFTA_IMMEDIATE_DREG: u16 = 1;
const NFTA_IMMEDIATE_DATA: u16 = 2;
const NFTA_DATA_VALUE: u16 = 1;
const NFTA_DATA_VERDICT: u16 = 2;
const NFTA_VERDICT_CODE: u16 = 1;

const NFPROTO_IPV4: u8 = 2;
const NF_INET_PRE_ROUTING: u32 = 0;
const NFT_PAYLOAD_NETWORK_HEADER: u32 = 1;
const NFT_REG_VERDICT: u32 = 0;
const NFT_REG_1: u32 = 1;

const CHAIN: &str = "arrivals";
/// Where an IPv4 header has its source.
const SOURCE_OFFSET: u32 = 12;

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal = 0,
    AtMost = 3,
    AtLeast = 5,
}

pub(super) enum Verdict {
    Drop = 0,
    Accept = 1,
}

pub(super) struct Table {
    name: String,
    messages: Vec<u8>,
}

impl Table {
    /// An empty one, in place of any that has the name.
    pub(super) fn replacing(name: String) -> Self {
        let mut table = Self { name, messages: Vec::new() };
        // Only one that exists can be deleted.
        for kind in [NFT_MSG_NEWTABLE, NFT_MSG_DELTABLE, NFT_MSG_NEWTABLE] {
            table.push(kind, 0, &[]);
        }
        table
    }

    /// Adds the chain that holds the rules. What no rule matches is accepted.
    pub(super) fn filter_arrivals(&mut self) {
        let hook = [number(NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING), number(NFTA_HOOK_PRIORITY, 0)];
        let chain = [text(NFTA_CHAIN_NAME, CHAIN), nested(NFTA_CHAIN_HOOK, &hook)];
        self.push(NFT_MSG_NEWCHAIN, CREATE, &chain);
    }

    /// Adds a rule for the packets whose source passes all these comparisons.
    pub(super) fn add_rule(&mut self, source: &[(Comparison, Ipv4Addr)], verdict: Verdict) {
        let load_source = [
            number(NFTA_PAYLOAD_DREG, NFT_REG_1),
            number(NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER),
            number(NFTA_PAYLOAD_OFFSET, SOURCE_OFFSET),
            number(NFTA_PAYLOAD_LEN, 4),
        ];
        let mut steps = vec![expression("payload", &load_source)];
        for &(comparison, address) in source {
            let compare = [
                number(NFTA_CMP_SREG, NFT_REG_1),
                number(NFTA_CMP_OP, comparison as u32),
                nested(NFTA_CMP_DATA, &[attribute(NFTA_DATA_VALUE, &address.octets())]),
            ];
            steps.push(expression("cmp", &compare));
        }
        let verdict = nested(NFTA_DATA_VERDICT, &[number(NFTA_VERDICT_CODE, verdict as u32)]);
        let decide =
            [number(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT), nested(NFTA_IMMEDIATE_DATA, &[verdict])];
        steps.push(expression("immediate", &decide));
        let rule = [text(NFTA_RULE_CHAIN, CHAIN), nested(NFTA_RULE_EXPRESSIONS, &steps)];
        self.push(NFT_MSG_NEWRULE, CREATE | NLM_F_APPEND, &rule);
    }

    /// One transaction. Only its last message asks for an answer, so any error comes before that.
    pub(super) fn into_batch(mut self) -> Vec<u8> {
        self.push(NFT_MSG_NEWTABLE, ACKNOWLEDGE, &[]);
        let subsystem = [[0, 0], NFNL_SUBSYS_NFTABLES.to_be_bytes()].concat();
        let [begin, end] =
            [NFNL_MSG_BATCH_BEGIN, NFNL_MSG_BATCH_END].map(|kind| message(kind, 0, &subsystem));
        [begin, self.messages, end].concat()
    }

    fn push(&mut self, kind: u16, flags: u16, attributes: &[Vec<u8>]) {
        let table = text(NFTA_TABLE_NAME, &self.name);
        let body = [vec![NFPROTO_IPV4, 0, 0, 0], table, attributes.concat()].concat();
        self.messages.extend(message(NFNL_SUBSYS_NFTABLES << 8 | kind, flags, &body));
    }
}

fn expression(name: &str, data: &[Vec<u8>]) -> Vec<u8> {
    nested(NFTA_LIST_ELEM, &[text(NFTA_EXPR_NAME, name), nested(NFTA_EXPR_DATA, data)])
}

fn nested(kind: u16, attributes: &[Vec<u8>]) -> Vec<u8> {
    attribute(kind | NLA_F_NESTED, &attributes.concat())
}

fn number(kind: u16, value: u32) -> Vec<u8> {
    attribute(kind, &value.to_be_bytes())
}
