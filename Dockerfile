FROM node:22-bookworm-slim AS build
WORKDIR /src
COPY . .
# The bundle needs only the root's dependencies, which are those with native code.
RUN npm run build && npm ci --omit=dev --workspaces=false --ignore-scripts --no-audit --no-fund

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /src/package.json /src/LICENSE ./
COPY --from=build /src/node_modules node_modules
COPY --from=build /src/dist dist
RUN install -d -o node -g node -m 700 /data && ln -s /app/dist/rowtide.js /usr/local/bin/rowtide
ENV ROWTIDE_HOME=/data ROWTIDE_HOST=0.0.0.0 MALLOC_ARENA_MAX=2
USER node
EXPOSE 8000
ENTRYPOINT ["rowtide"]
CMD ["web"]
