FROM python:3.11-slim

RUN useradd --create-home sibyl && install --directory --owner sibyl --mode 700 /data
COPY . /source
RUN pip install --no-cache-dir /source && rm -rf /source

USER sibyl
ENV SIBYL_HOME=/data
VOLUME /data
EXPOSE 8000
CMD ["sibyl", "serve", "--host", "0.0.0.0"]
