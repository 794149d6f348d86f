import { pemsOf } from "@rowtide/core";

/** How hard each TLS mode makes it to read along or to pose as the server, in PostgreSQL's and MySQL's spelling. */
const MODES = [
  ["disable", "disabled"],
  ["allow"],
  ["prefer", "preferred"],
  ["require", "required"],
  ["verify-ca", "verify_ca"],
  ["verify-full", "verify_identity"],
];
const CHECKS_CERTIFICATE = 4;
const STRONGEST = MODES.length - 1;

interface Protection {
  readonly strength: number;
  readonly authority: string | undefined;
  /** Whether the server has to prove that it knows the password, which it is then never sent. */
  readonly isMutual: boolean;
}

function protectionOf(settings: unknown): Protection {
  const { ssl_mode, protocol, tls, url } = Object(settings);
  const given = Object(ssl_mode ?? protocol ?? tls);
  const { mode, security_protocol = "", sasl_mechanism = "", channel_binding, ca_certificate } = given;
  const isVerified = /SSL$/.test(security_protocol) || /^https:/i.test(url);
  return {
    strength: isVerified ? STRONGEST : MODES.findIndex((names) => names.includes(mode)),
    authority: typeof ca_certificate === "string" ? pemsOf({ ca_certificate }).ca : undefined,
    isMutual: channel_binding === "require" || /^SCRAM/.test(sasl_mechanism),
  };
}

/** Whether the edited settings would give a secret to a server, or a listener, that the stored ones keep it from. */
export function weakensTls(stored: unknown, edited: unknown): boolean {
  const [before, after] = [protectionOf(stored), protectionOf(edited)];
  const checked = before.strength >= CHECKS_CERTIFICATE || before.authority !== undefined;
  return (
    after.strength < before.strength ||
    (checked && after.authority !== before.authority) ||
    (before.isMutual && !after.isMutual)
  );
}
