/** The types of the API's answers, and of the requests that code builds. It holds no code, so a browser bundle may import it. */
import type { z } from "zod";
import type * as access from "./schemas/access.ts";
import type * as common from "./schemas/common.ts";
import type * as connections from "./schemas/connections.ts";
import type * as endpoints from "./schemas/endpoints.ts";
import type * as jobs from "./schemas/jobs.ts";
import type * as live from "./schemas/live.ts";
import type * as rows from "./schemas/rows.ts";
import type * as views from "./schemas/views.ts";

export type { Page } from "./schemas/common.ts";
export type { LogPage, RoutineSyncs, TimelineEntry, TimelineFilter } from "./schemas/history.ts";
export type {
  AlertChannel,
  AlertChannelCreateRequest,
  AlertChannelPatchRequest,
  AlertChannelTest,
  AlertEvent,
  Incident,
  IncidentKind,
  Monitoring,
  MonitoringRequest,
  SourceLog,
} from "./schemas/monitoring.ts";
export type Problem = z.infer<typeof common.problem>;
export type Fault = z.infer<typeof common.fault>;
export type CheckResult = z.infer<typeof common.checkResult>;
export type Finding = CheckResult["findings"][number];
export type Workspace = z.infer<typeof common.workspace>;
export type DemoStatus = z.infer<typeof common.demoStatus>;
export type DemoStarted = z.infer<typeof common.demoStarted>;

export type Session = z.infer<typeof access.session>;
export type ApiToken = z.infer<typeof access.apiToken>;
export type CreatedApiToken = z.infer<typeof access.createdApiToken>;
export type Application = z.infer<typeof access.application>;
export type CreatedApplication = z.infer<typeof access.createdApplication>;
export type AccessTokenRequest = z.infer<typeof access.accessTokenRequest>;
export type AccessToken = z.infer<typeof access.accessToken>;

export type Definitions = z.infer<typeof endpoints.definitions>;
export type Definition = z.infer<typeof endpoints.definition>;
export type Traits = Definition["traits"];
export type ParsedAddress = z.infer<typeof endpoints.parsedAddress>;
export type Source = z.infer<typeof endpoints.source>;
export type Destination = z.infer<typeof endpoints.destination>;
export type StreamProperties = z.infer<typeof endpoints.streamProperties>;
export type Cleanup = z.infer<typeof endpoints.cleanup>;

export type Connection = z.infer<typeof connections.connection>;
export type ConnectionSummary = z.infer<typeof connections.connectionSummary>;
export type ConnectionOverview = z.infer<typeof connections.connectionOverview>;
export type ConnectionCreateRequest = z.infer<typeof connections.connectionCreate>;
export type ConnectionPatchRequest = z.infer<typeof connections.connectionPatch>;
export type Stream = z.infer<typeof connections.stream>;
export type StreamRequest = z.infer<typeof connections.streamRequest>;
export type SyncMode = Stream["syncMode"];
export type Schedule = Connection["schedule"];
export type SchemaChange = z.infer<typeof connections.schemaChange>;
export type ParkedStream = z.infer<typeof connections.parkedStream>;
export type SchedulePreview = z.infer<typeof connections.schedulePreview>;
export type Mapper = Stream["mappers"][number];
export type Outbox = NonNullable<Stream["outbox"]>;
export type TableRoute = Connection["routes"][number];
export type RoutePreview = z.infer<typeof connections.routePreview>;

export type ContinuousStatus = z.infer<typeof live.continuousStatus>;
export type ContinuousState = ContinuousStatus["state"];
export type ContinuousDetail = z.infer<typeof live.continuousDetail>;
export type ContinuousProgress = ContinuousDetail["streams"][number];
export type Throughput = z.infer<typeof live.throughput>;
export type ThroughputRange = z.infer<typeof live.throughputQuery>["range"];

export type TailEvent = z.infer<typeof rows.tailEvent>;
export type TailedChange = z.infer<typeof rows.tailedChange>;
export type ShownValue = z.infer<typeof rows.shownValue>;
export type StreamPreview = z.infer<typeof rows.streamPreview>;

export type Job = z.infer<typeof jobs.job>;
export type JobSummary = z.infer<typeof jobs.jobSummary>;
export type JobStatus = Job["status"];
export type JobType = Job["jobType"];
export type JobCreateRequest = z.infer<typeof jobs.jobCreate>;
export type StreamProgress = z.infer<typeof jobs.streamProgress>;
export type DifferenceCounts = z.infer<typeof jobs.differenceCounts>;
export type VerifiedStream = z.infer<typeof jobs.verifiedStream>;
export type Difference = z.infer<typeof jobs.difference>;
export type LogLine = z.infer<typeof jobs.logLine>;

export type View = z.infer<typeof views.view>;
export type ViewInput = z.infer<typeof views.viewInput>;
export type ViewFeed = z.infer<typeof views.viewFeed>;
export type ViewShape = z.infer<typeof views.viewShape>;
export type ViewPreview = z.infer<typeof views.viewPreview>;
export type ViewInputRequest = z.infer<typeof views.viewInputRequest>;
export type ViewCreateRequest = z.infer<typeof views.viewCreate>;
export type ViewPatchRequest = z.infer<typeof views.viewPatch>;
export type ViewDraftRequest = z.infer<typeof views.viewDraft>;
