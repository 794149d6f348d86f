import { lookup } from "node:dns";
import { BlockList, isIP, type LookupFunction } from "node:net";
import { RowtideError } from "@rowtide/core";

/** Link-local addresses, which most clouds' metadata services have, and the services of Alibaba, Azure and Oracle. */
const IPV4_RANGES = [
  ["169.254.0.0", 16],
  ["100.100.100.200", 32],
  ["168.63.129.16", 32],
  ["192.0.0.192", 32],
] as const;
/** Link-local addresses, and the metadata services of Amazon, Google and Oracle. */
const IPV6_RANGES = [
  ["fe80::", 10],
  ["fd00:ec2::", 32],
  ["fd20:ce::254", 128],
  ["fd00:c1::a9fe:a9fe", 128],
] as const;
/** The ways to spell an IPv4 address as IPv6: mapped, compatible and NAT64. */
const IPV4_CARRIERS = ["::ffff:", "::", "64:ff9b::"];

const forbidden = new BlockList();
for (const [network, bits] of IPV6_RANGES) forbidden.addSubnet(network, bits, "ipv6");
for (const [network, bits] of IPV4_RANGES) {
  forbidden.addSubnet(network, bits, "ipv4");
  for (const carrier of IPV4_CARRIERS) forbidden.addSubnet(carrier + network, 96 + bits, "ipv6");
}

/** Whether an address is one where a machine's cloud credentials may be served. False for a name. */
export function isForbidden(address: string): boolean {
  const [bare = ""] = address.split("%");
  return isIP(bare) !== 0 && forbidden.check(bare, isIP(bare) === 4 ? "ipv4" : "ipv6");
}

/** A URL's host, without the brackets of an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

/** The error for a host that has any such address. */
export function refusalOf(host: string, addresses: readonly string[]): RowtideError | null {
  const address = addresses.find(isForbidden);
  if (!address) return null;
  return new RowtideError(
    "WEBHOOK_ADDRESS_FORBIDDEN",
    `${host} leads to ${address}, a link-local or cloud metadata address.`,
    {
      hint: "Give the receiver a public, private or loopback address.",
    },
  );
}

/** Judges the very addresses that a socket is about to use, so a name cannot change between the check and the use. */
export const guardedLookup: LookupFunction = (host, options, done) =>
  lookup(host, options, (error, found, family) => {
    const addresses = typeof found === "string" ? [found] : (found?.map(({ address }) => address) ?? []);
    done(error ?? refusalOf(host, addresses), found, family);
  });
