import { eventually } from "@rowtide/testkit";
import { expect, test } from "vitest";
import { PASSWORD, Visitor } from "./visitor.ts";

const user = new Visitor({ signedIn: false });

async function signIn(password) {
  await user.fill({ "Admin password": password });
  await user.page.keyboard.press("Enter");
}

test("the one-time link sets the admin password, once", async () => {
  user.expectRefusals(400, 401);
  await user.page.goto("/sources");
  await user.heading("Open your one-time link");

  const choose = async (password, repeated) => {
    await user.fill({ "New password": password, "Repeat it": repeated });
    await user.press("Set password");
  };
  await user.page.goto(user.rowtide.setupLink);
  await choose("short", "short");
  expect(await user.errorAt("New password")).toContain("Use at least 8 characters");
  await choose(PASSWORD, "something else");
  expect(await user.errorAt("Repeat it")).toContain("differ");
  await choose(PASSWORD, PASSWORD);
  await user.heading("Welcome to Rowtide");
  expect(user.page.url()).not.toContain("token");

  await user.page.goto(user.rowtide.setupLink);
  await choose("another password", "another password");
  await user.sees("wrong, used or expired");
});

test("signing out ends the session, and only the right password starts another", async () => {
  user.expectRefusals(401);
  await user.page.goto("/");
  await user.press("Sign out");
  await user.heading("Sign in");
  await signIn("not the password");
  await user.sees("The password is wrong");
  await signIn(PASSWORD);
  await user.heading("Welcome to Rowtide");
});

test("an expired session leads to sign-in, and then back to what was typed", async () => {
  user.expectRefusals(401);
  const configuration = { destinationType: "local-json", destination_path: "/files" };
  const { destinationId } = await user.rowtide.api("POST", "/destinations", { name: "Files", configuration });
  await user.page.goto(`/destinations/view?id=${destinationId}`);
  await user.fill({ Path: "/half-typed" });
  await user.page.context().clearCookies();
  await user.sees("Your session has ended");
  await signIn(PASSWORD);
  await user.press("Test and save");
  await user.sees("Saved");
  const saved = await user.rowtide.api("GET", `/destinations/${destinationId}`);
  expect(saved.configuration.destination_path).toBe("/half-typed");
});

test("a token and client credentials are shown once, work, and can be revoked", async () => {
  const call = (path, init) => fetch(`${user.rowtide.url}/api/public/v1${path}`, init);
  await user.follow("Settings");
  await user.fill({ "Name of a new token": "cron box", "Name of a new client": "Airflow" });
  await user.press("Create token");
  await user.press("Create client");
  await user.press("Copy Token");
  const token = await user.page.evaluate(() => navigator.clipboard.readText());
  const authorized = { headers: { Authorization: `Bearer ${token}` } };
  expect((await call("/sources", authorized)).status).toBe(200);

  await user.sees("Client secret", user.card("Client credentials"));
  const [client_id, client_secret] = await user.card("Client credentials").locator("pre").allInnerTexts();
  const body = JSON.stringify({ client_id, client_secret });
  expect((await call("/applications/token", { method: "POST", body })).status).toBe(200);

  await user.page.reload();
  await user.press("Revoke cron box");
  expect(await user.page.content()).not.toContain(token);
  await user.confirm("Revoke", /loses its access/);
  await user.sees("No tokens yet");
  expect((await call("/sources", authorized)).status).toBe(401);

  await user.follow("Read the reference");
  const document = await user.page.getByRole("link", { name: "OpenAPI document" }).getAttribute("href");
  expect(await (await user.page.request.get(document)).json()).toHaveProperty("openapi");
});

test("an address with a wrong id, or none, says so", async () => {
  user.expectRefusals(404);
  await user.page.goto("/sources/view?id=gone");
  await user.heading("Cannot show this source");
  await user.page.goto("/connections/view");
  await user.heading("Cannot show this connection");
  await user.sees("There is no connection without an id");
  await user.follow("Connections");
  await user.heading("Welcome to Rowtide");
});

test("the theme follows the system until another is chosen, which is remembered", async () => {
  const background = () => user.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await user.page.emulateMedia({ colorScheme: "dark" });
  await eventually(async () => (await background()) !== light);
  await user.press("Switch to the light theme");
  await user.page.reload();
  expect(await background()).toBe(light);
});

test("the demo button leads to a connection that copies the shop and then follows its changes", async () => {
  await user.follow("Connections");
  await user.press("Start the demo");
  await user.heading("Demo shop to DuckDB");
  const jobs = user.card("Timeline").getByRole("listitem").filter({ hasText: "Sync #" });
  await user.sees(/[1-9][\d,]* rows.*Succeeded/s, jobs.last());
  await user.sees(/orders\s+Mirror/, user.card("Streams"));
  await user.sees(/Retained WAL\s+[\d.,]+ ([KM]i)?B\s+Budget 10 GiB/);
  await eventually(async () => {
    const job = await user.jobFrom(() => user.press("Sync now"));
    await user.sees("Succeeded", job);
    return !/\s0 rows/.test(await job.innerText());
  });

  await user.fitsAPhone();
  await user.follow("Connections");
  await user.sees(/Demo shop to DuckDB.*Every 10 seconds/s);
});
