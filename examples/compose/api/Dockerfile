FROM busybox:1.36-musl AS busybox

FROM postgres:17-alpine
COPY --from=busybox /bin/busybox /opt/busybox
COPY sql /bin/sql
COPY cgi-bin /www/cgi-bin
ARG VERSION
ENV VERSION=$VERSION
USER postgres
STOPSIGNAL SIGTERM
ENTRYPOINT []
CMD ["/opt/busybox", "httpd", "-f", "-p", "8000", "-h", "/www"]
