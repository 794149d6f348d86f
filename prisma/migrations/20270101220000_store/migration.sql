-- CreateTable
CREATE TABLE "installation" (
    "id" INTEGER NOT NULL,
    "workspaceId" UUID NOT NULL,
    "keyCheck" TEXT NOT NULL,
    "localRootMark" TEXT,
    "passwordHash" TEXT,
    "signInAttempts" INTEGER NOT NULL DEFAULT 0,
    "signInWindow" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "installation_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "credential" (
    "id" UUID NOT NULL,
    "kind" TEXT NOT NULL,
    "name" TEXT NOT NULL DEFAULT '',
    "hash" TEXT NOT NULL,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "expiresAt" TIMESTAMP(3),
    "applicationId" UUID,

    CONSTRAINT "credential_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "endpoint" (
    "id" UUID NOT NULL,
    "role" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "type" TEXT NOT NULL,
    "sealedSettings" TEXT NOT NULL,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "endpoint_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "view" (
    "id" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "sql" TEXT NOT NULL,
    "primaryKey" JSONB NOT NULL,
    "inputs" JSONB NOT NULL,
    "revision" INTEGER NOT NULL DEFAULT 0,
    "asked" INTEGER NOT NULL DEFAULT 1,
    "answered" INTEGER NOT NULL DEFAULT 0,
    "state" TEXT NOT NULL DEFAULT 'waiting',
    "fault" JSONB,

    CONSTRAINT "view_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "view_leftover" (
    "id" UUID NOT NULL,
    "kind" TEXT NOT NULL,
    "ownerId" UUID NOT NULL,

    CONSTRAINT "view_leftover_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "connection" (
    "id" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "sourceId" UUID NOT NULL,
    "destinationId" UUID NOT NULL,
    "ordinal" INTEGER NOT NULL,
    "reachedSource" BOOLEAN NOT NULL DEFAULT false,
    "streams" JSONB NOT NULL,
    "prefix" TEXT NOT NULL DEFAULT '',
    "namespaceDefinition" TEXT NOT NULL DEFAULT 'destination',
    "namespaceFormat" TEXT,
    "schemaBehavior" TEXT NOT NULL DEFAULT 'propagate_columns',
    "status" TEXT NOT NULL DEFAULT 'active',
    "scheduleType" TEXT NOT NULL DEFAULT 'manual',
    "cronExpression" TEXT,
    "nextRunAt" TIMESTAMP(3),
    "verificationCron" TEXT,
    "verificationRepairs" BOOLEAN NOT NULL DEFAULT false,
    "nextVerificationAt" TIMESTAMP(3),
    "refreshSeconds" INTEGER NOT NULL DEFAULT 3600,
    "pollSeconds" INTEGER NOT NULL DEFAULT 10,
    "routes" JSONB NOT NULL DEFAULT '[]',
    "signalTable" JSONB,
    "revision" INTEGER NOT NULL DEFAULT 0,
    "changeRound" INTEGER NOT NULL DEFAULT 0,
    "tags" JSONB NOT NULL DEFAULT '[]',
    "monitoring" JSONB NOT NULL DEFAULT '{}',
    "demo" BOOLEAN NOT NULL DEFAULT false,
    "isFeed" BOOLEAN NOT NULL DEFAULT false,
    "parkedStreams" JSONB NOT NULL DEFAULT '[]',
    "review" JSONB,
    "approvedLayouts" JSONB NOT NULL DEFAULT '[]',
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "connection_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "live" (
    "connectionId" UUID NOT NULL,
    "epoch" INTEGER NOT NULL DEFAULT 1,
    "revision" INTEGER NOT NULL DEFAULT 0,
    "crashes" INTEGER NOT NULL DEFAULT 0,
    "report" JSONB,
    "progress" JSONB NOT NULL DEFAULT '[]',

    CONSTRAINT "live_pkey" PRIMARY KEY ("connectionId")
);

-- CreateTable
CREATE TABLE "sample" (
    "connectionId" UUID NOT NULL,
    "stepSeconds" INTEGER NOT NULL,
    "time" TIMESTAMP(3) NOT NULL,
    "rows" DOUBLE PRECISION NOT NULL,
    "bytes" DOUBLE PRECISION NOT NULL,
    "lagSeconds" DOUBLE PRECISION,
    "lagBytes" DOUBLE PRECISION,
    "caughtUp" BOOLEAN NOT NULL,
    "syncedAsOf" TIMESTAMP(3),

    CONSTRAINT "sample_pkey" PRIMARY KEY ("connectionId","stepSeconds","time")
);

-- CreateTable
CREATE TABLE "checkpoint" (
    "connectionId" UUID NOT NULL,
    "epoch" INTEGER NOT NULL DEFAULT 1,

    CONSTRAINT "checkpoint_pkey" PRIMARY KEY ("connectionId")
);

-- CreateTable
CREATE TABLE "checkpoint_entry" (
    "connectionId" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "value" TEXT NOT NULL,

    CONSTRAINT "checkpoint_entry_pkey" PRIMARY KEY ("connectionId","name")
);

-- CreateTable
CREATE TABLE "known_table" (
    "connectionId" UUID NOT NULL,
    "tableId" TEXT NOT NULL,
    "state" TEXT NOT NULL,
    "checkedAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "known_table_pkey" PRIMARY KEY ("connectionId","tableId")
);

-- CreateTable
CREATE TABLE "schema_change" (
    "id" BIGSERIAL NOT NULL,
    "connectionId" UUID NOT NULL,
    "jobId" INTEGER,
    "namespace" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "message" TEXT NOT NULL,
    "hint" TEXT,
    "digest" TEXT NOT NULL,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "schema_change_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "cleanup" (
    "id" UUID NOT NULL,
    "connectionId" UUID NOT NULL,
    "sourceId" UUID NOT NULL,
    "ordinal" INTEGER NOT NULL,
    "type" TEXT NOT NULL,
    "sealedSettings" TEXT NOT NULL,
    "dueAt" TIMESTAMP(3),
    "leftBehind" BOOLEAN NOT NULL DEFAULT false,
    "attempts" INTEGER NOT NULL DEFAULT 0,
    "lastError" TEXT,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "cleanup_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "job" (
    "id" SERIAL NOT NULL,
    "key" UUID NOT NULL,
    "connectionId" UUID NOT NULL,
    "type" TEXT NOT NULL,
    "trigger" TEXT NOT NULL,
    "only" JSONB,
    "status" TEXT NOT NULL DEFAULT 'pending',
    "attempts" INTEGER NOT NULL DEFAULT 0,
    "failures" INTEGER NOT NULL DEFAULT 0,
    "crashes" INTEGER NOT NULL DEFAULT 0,
    "retryAt" TIMESTAMP(3),
    "cancelRequested" BOOLEAN NOT NULL DEFAULT false,
    "rows" BIGINT NOT NULL DEFAULT 0,
    "bytes" BIGINT NOT NULL DEFAULT 0,
    "progress" JSONB NOT NULL DEFAULT '[]',
    "error" JSONB,
    "verifiedStreams" JSONB,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "startedAt" TIMESTAMP(3),
    "endedAt" TIMESTAMP(3),
    "updatedAt" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "job_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "difference" (
    "jobId" INTEGER NOT NULL,
    "place" INTEGER NOT NULL,
    "namespace" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "kind" TEXT NOT NULL,
    "detail" TEXT NOT NULL,

    CONSTRAINT "difference_pkey" PRIMARY KEY ("jobId","place")
);

-- CreateTable
CREATE TABLE "log_line" (
    "id" BIGSERIAL NOT NULL,
    "jobId" INTEGER,
    "connectionId" UUID NOT NULL,
    "time" TIMESTAMP(3) NOT NULL,
    "level" TEXT NOT NULL,
    "message" TEXT NOT NULL,

    CONSTRAINT "log_line_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "watch" (
    "connectionId" UUID NOT NULL,
    "version" INTEGER NOT NULL DEFAULT 0,
    "memory" JSONB,
    "log" JSONB,
    "logDueAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "position" JSONB,
    "lockWait" JSONB,

    CONSTRAINT "watch_pkey" PRIMARY KEY ("connectionId")
);

-- CreateTable
CREATE TABLE "incident" (
    "id" SERIAL NOT NULL,
    "connectionId" UUID NOT NULL,
    "kind" TEXT NOT NULL,
    "level" TEXT NOT NULL,
    "code" TEXT NOT NULL,
    "message" TEXT NOT NULL,
    "hint" TEXT NOT NULL,
    "openedAt" TIMESTAMP(3) NOT NULL,
    "resolvedAt" TIMESTAMP(3),

    CONSTRAINT "incident_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "alert_channel" (
    "id" UUID NOT NULL,
    "type" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "sealedSettings" TEXT NOT NULL,
    "events" JSONB NOT NULL DEFAULT '[]',
    "intervalSeconds" INTEGER,
    "dueAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "failures" INTEGER NOT NULL DEFAULT 0,
    "lastError" JSONB,
    "lastSentAt" TIMESTAMP(3),
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "alert_channel_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "alert" (
    "id" BIGSERIAL NOT NULL,
    "channelId" UUID NOT NULL,
    "content" JSONB NOT NULL,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "alert_pkey" PRIMARY KEY ("id")
);

-- CreateIndex
CREATE UNIQUE INDEX "credential_hash_key" ON "credential"("hash");

-- CreateIndex
CREATE UNIQUE INDEX "view_name_key" ON "view"("name");

-- CreateIndex
CREATE INDEX "connection_destinationId_idx" ON "connection"("destinationId");

-- CreateIndex
CREATE UNIQUE INDEX "connection_sourceId_ordinal_key" ON "connection"("sourceId", "ordinal");

-- CreateIndex
CREATE INDEX "schema_change_connectionId_createdAt_idx" ON "schema_change"("connectionId", "createdAt");

-- CreateIndex
CREATE UNIQUE INDEX "schema_change_connectionId_digest_key" ON "schema_change"("connectionId", "digest");

-- CreateIndex
CREATE INDEX "cleanup_connectionId_idx" ON "cleanup"("connectionId");

-- CreateIndex
CREATE INDEX "job_connectionId_id_idx" ON "job"("connectionId", "id");

-- CreateIndex
CREATE INDEX "job_connectionId_type_id_idx" ON "job"("connectionId", "type", "id");

-- CreateIndex
CREATE INDEX "job_timeline_idx" ON "job"("connectionId", "createdAt", "id", "trigger", "type", "status", "attempts", "rows");

-- CreateIndex
CREATE INDEX "job_status_id_idx" ON "job"("status", "id");

-- CreateIndex
CREATE INDEX "job_updatedAt_id_idx" ON "job"("updatedAt", "id");

-- CreateIndex
CREATE INDEX "log_line_jobId_id_idx" ON "log_line"("jobId", "id");

-- CreateIndex
CREATE INDEX "log_line_connectionId_id_idx" ON "log_line"("connectionId", "id");

-- CreateIndex
CREATE INDEX "incident_connectionId_resolvedAt_idx" ON "incident"("connectionId", "resolvedAt");

-- CreateIndex
CREATE INDEX "incident_connectionId_openedAt_idx" ON "incident"("connectionId", "openedAt");

-- CreateIndex
CREATE INDEX "alert_channelId_id_idx" ON "alert"("channelId", "id");

-- AddForeignKey
ALTER TABLE "credential" ADD CONSTRAINT "credential_applicationId_fkey" FOREIGN KEY ("applicationId") REFERENCES "credential"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "view" ADD CONSTRAINT "view_id_fkey" FOREIGN KEY ("id") REFERENCES "endpoint"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "connection" ADD CONSTRAINT "connection_sourceId_fkey" FOREIGN KEY ("sourceId") REFERENCES "endpoint"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "connection" ADD CONSTRAINT "connection_destinationId_fkey" FOREIGN KEY ("destinationId") REFERENCES "endpoint"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "live" ADD CONSTRAINT "live_connectionId_fkey" FOREIGN KEY ("connectionId") REFERENCES "connection"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "sample" ADD CONSTRAINT "sample_connectionId_fkey" FOREIGN KEY ("connectionId") REFERENCES "connection"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "checkpoint" ADD CONSTRAINT "checkpoint_connectionId_fkey" FOREIGN KEY ("connectionId") REFERENCES "connection"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "checkpoint_entry" ADD CONSTRAINT "checkpoint_entry_connectionId_fkey" FOREIGN KEY ("connectionId") REFERENCES "checkpoint"("connectionId") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "known_table" ADD CONSTRAINT "known_table_connectionId_fkey" FOREIGN KEY ("connectionId") REFERENCES "connection"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "schema_change" ADD CONSTRAINT "schema_change_connectionId_fkey" FOREIGN KEY ("connectionId") REFERENCES "connection"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "job" ADD CONSTRAINT "job_connectionId_fkey" FOREIGN KEY ("connectionId") REFERENCES "connection"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "difference" ADD CONSTRAINT "difference_jobId_fkey" FOREIGN KEY ("jobId") REFERENCES "job"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "log_line" ADD CONSTRAINT "log_line_jobId_fkey" FOREIGN KEY ("jobId") REFERENCES "job"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "log_line" ADD CONSTRAINT "log_line_connectionId_fkey" FOREIGN KEY ("connectionId") REFERENCES "connection"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "watch" ADD CONSTRAINT "watch_connectionId_fkey" FOREIGN KEY ("connectionId") REFERENCES "connection"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "incident" ADD CONSTRAINT "incident_connectionId_fkey" FOREIGN KEY ("connectionId") REFERENCES "connection"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "alert" ADD CONSTRAINT "alert_channelId_fkey" FOREIGN KEY ("channelId") REFERENCES "alert_channel"("id") ON DELETE CASCADE ON UPDATE CASCADE;
