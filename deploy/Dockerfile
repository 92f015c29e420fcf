# The context is made by build-image, beside this file.
FROM scratch
COPY klamm klamm-operator /
COPY --chown=65532:65532 data /var/lib/klamm
ENV PATH=/
USER 65532:65532
WORKDIR /var/lib/klamm
ENTRYPOINT ["/klamm"]
