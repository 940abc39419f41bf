# The project's tests do not build this image. From the repository's root:
#   docker build -f deploy/Dockerfile -t llm-reprise .
FROM node:24-slim AS build
WORKDIR /app
COPY . .
RUN npm ci --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
USER 1000
WORKDIR /home/node
ENV REPRISE_HOST=0.0.0.0 REPRISE_LOG_FORMAT=json
EXPOSE 7411
ENTRYPOINT ["node", "/app/dist/cli.cjs"]
CMD ["serve"]
