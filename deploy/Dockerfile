FROM python:3.12-slim
COPY pyproject.toml README.md /source/
COPY worker /source/worker
COPY producers /source/producers
RUN pip install --no-cache-dir /source && rm -r /source
USER nobody
ENTRYPOINT ["dsh-steward"]
CMD ["worker", "--json"]
