import { join } from "node:path";
import { eventually, issueCertificate, makeSshKey, startGate, startPostgres, startSshd } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { Visitor } from "./visitor.ts";

const user = new Visitor({ signedIn: true });
const [postgres, sshd] = await Promise.all([startPostgres({ tls: true }), startSshd()]);
afterAll(() => Promise.all([postgres.stop(), sshd.stop()]));
const shop = await postgres.createDatabase("shop");

const checklist = () => user.card("Checklist");
const stored = async (path) => (await user.rowtide.api("GET", path)).data[0].configuration;

async function readFile(label, path) {
  const [chooser] = await Promise.all([user.page.waitForEvent("filechooser"), user.press(`Read a file into ${label}`)]);
  await chooser.setFiles(path);
}

test("a source is reached through an SSH tunnel, once its host key is accepted", async () => {
  const { tunnel_host, tunnel_port, tunnel_user } = sshd.tunnel;
  await user.page.goto("/sources/new");
  await user.pick("PostgreSQL");
  await user.fillServer(shop.configuration);
  expect(await user.field("SSH host").count()).toBe(0);
  await user.field("Tunnel").selectOption({ label: "Sign in with a password" });
  await user.fill({ "SSH password": "second thoughts" });
  await user.field("Tunnel").selectOption({ label: "Sign in with a key" });
  await user.press("Test and save");
  expect(await user.errorAt("SSH private key")).toContain("is required");
  await user.fill({ "SSH host": tunnel_host, "SSH port": tunnel_port, "SSH username": tunnel_user });
  await readFile("SSH private key", sshd.userKeys[0].path);
  await expect.poll(() => user.field("SSH private key").inputValue()).toContain("PRIVATE KEY");
  await user.press("Test and save");
  await user.sees(sshd.fingerprint, checklist());
  await user.fitsAPhone();
  expect(sshd.log()).not.toContain("Accepted publickey");

  await user.press("Accept this host key");
  await user.sees("Signed in", checklist());
  await user.page.keyboard.press("Enter");
  await user.heading("PostgreSQL");
  expect(sshd.log()).toContain("Accepted publickey");
  expect((await stored("/sources")).tunnel_method).toEqual({ ...sshd.tunnel, ssh_key: "**********" });
});

test("a host key that is emptied stays pinned, and the form shows it again", async () => {
  await user.fill({ "SSH host key": "" });
  await user.press("Test and save");
  await eventually(async () => expect(await user.field("SSH host key").inputValue()).toBe(sshd.fingerprint));
});

test("another host key than the pinned one is taken only after a warning", async () => {
  await user.fill({ "SSH host key": makeSshKey().fingerprint, Password: shop.configuration.password });
  await user.fill({ "SSH private key": sshd.tunnel.ssh_key });
  await user.press("Test only");
  await user.press("Replace the host key");
  await user.confirm("Replace the host key", /posing as the server/);
  await user.sees("Signed in", checklist());
  expect(await user.field("SSH host key").inputValue()).toBe(sshd.fingerprint);
});

test("a destination is verified by its CA, and shows a client certificate", async () => {
  const client = issueCertificate(postgres.folder, "client", postgres.username);
  await user.page.goto("/destinations/new");
  await user.pick("PostgreSQL");
  await user.fillServer({ ...shop.configuration, host: "localhost" });
  await user.field("TLS mode").selectOption("verify-full");
  await user.press("Test and save");
  await user.sees(/1 problem.*certificate/s, checklist());
  await user.page.locator("summary:visible", { hasText: "CA certificate" }).click();
  await readFile("CA certificate", { name: "ca.der", mimeType: "application/pkix-cert", buffer: Buffer.alloc(9) });
  await user.sees("ca.der is not text");
  await readFile("CA certificate", join(postgres.folder, "ca.crt"));
  await user.fill({ "Client certificate": client.certificate, "Client key": client.key });
  await user.press("Test and save");
  await user.heading("PostgreSQL");
  const { ssl_mode } = await stored("/destinations");
  expect(ssl_mode).toMatchObject({ mode: "verify-full", client_key: "**********" });
  expect(ssl_mode.client_certificate.trim()).toBe(client.certificate.trim());
  expect((await user.field("CA certificate").inputValue()).trim()).toBe(postgres.ca.trim());
});

test("a saved server that is moved asks for its secrets again", async () => {
  user.expectRefusals(400);
  const elsewhere = await startGate(postgres.port);
  await user.fill({ Port: elsewhere.port });
  await user.press("Test and save");
  expect(await user.errorAt("Password")).toMatch(/again/);
  expect(await user.field("Password").evaluate((field) => field === document.activeElement)).toBe(true);
  expect((await stored("/destinations")).port).toBe(postgres.port);

  const client = issueCertificate(postgres.folder, "client", postgres.username);
  await user.fill({ Password: postgres.password, "Client certificate": client.certificate, "Client key": client.key });
  await user.press("Test and save");
  await user.sees("Saved");
  expect((await stored("/destinations")).port).toBe(elsewhere.port);
  elsewhere.close();
});
