# Three images, each built from the top of the repository. See docs/deploying.md.
#
#   docker build -f conf/docker/Dockerfile -t tfbell .
#   docker build -f conf/docker/Dockerfile -t tfbell-agent --target agent .
#   docker build -f conf/docker/Dockerfile -t tfbell-drift --target drift .

ARG AGENT_IMAGE=hashicorp/tfc-agent:latest
ARG TERRAFORM_IMAGE=hashicorp/terraform:latest

FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
        gcc libc6-dev cmake ninja-build pkg-config ca-certificates tzdata \
        libevent-dev libcurl4-openssl-dev libcjson-dev libpcre2-dev libhiredis-dev \
        libssl-dev libsqlite3-dev libyaml-dev libwslay-dev
COPY . /src
RUN cmake -S /src -B /build -G Ninja -DCMAKE_BUILD_TYPE=Release && \
    cmake --build /build --target tfbell
RUN sh /src/conf/docker/root.sh /build/tfbell /image && mkdir /state

# tfc-agent, run by the wrapper and with the hooks, for conf/kubernetes/agent.yaml.
FROM ${AGENT_IMAGE} AS agent
USER root
COPY --from=build /image/opt/tfbell /opt/tfbell
COPY conf/hooks/ conf/docker/tfbell.env /home/tfc-agent/.tfc-agent/hooks/
# Kubernetes can tell that a user is not root only by its number, which HashiCorp does not promise.
RUN ln -s /opt/tfbell/bin/tfbell /usr/local/bin/tfbell && \
    chmod 755 /home/tfc-agent/.tfc-agent/hooks/terraform-* && \
    usermod --uid 10001 tfc-agent && \
    chown tfc-agent /home/tfc-agent/.tfc-agent
USER 10001
ENV TFBELL_URL=http://127.0.0.1:8080/hooks/agent TFBELL_SECRET_FILE=/run/secrets/tfbell/secret
ENTRYPOINT ["tfbell", "agent", "--", "/home/tfc-agent/bin/tfc-agent"]

# Terraform and git with tfbell, for conf/kubernetes/drift.yaml.
FROM ${TERRAFORM_IMAGE} AS drift
USER root
COPY --from=build /image/opt/tfbell /opt/tfbell
# ssh, and so git, refuses to run as a user without a name.
RUN ln -s /opt/tfbell/bin/tfbell /usr/local/bin/tfbell && \
    echo 'tfbell:x:65532:65532::/tmp:/bin/false' >>/etc/passwd
USER 65532:65532
ENTRYPOINT ["tfbell", "drift"]

# The gateway alone, without even a shell. It writes nothing outside /var/lib/tfbell.
FROM scratch AS gateway
LABEL org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /state /var/lib/tfbell
COPY conf/tfbell.yaml /etc/tfbell/tfbell.yaml
ENV PATH=/opt/tfbell/bin STATE_DIRECTORY=/var/lib/tfbell TFBELL_LISTEN=:8080
USER 65532:65532
VOLUME /var/lib/tfbell
EXPOSE 8080
ENTRYPOINT ["tfbell"]
CMD ["serve"]
