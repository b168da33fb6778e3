FROM python:3.11-slim

WORKDIR /source
COPY requirements.lock .
RUN pip install --no-cache-dir --require-hashes -r requirements.lock
COPY . .
RUN pip install --no-cache-dir --no-deps . && useradd --create-home --uid 10001 tagmine

USER 10001
WORKDIR /home/tagmine
RUN tagmine compile && mkdir data
ENV TAGMINE_DATA_DIR=/home/tagmine/data

EXPOSE 8000
ENTRYPOINT ["tagmine"]
CMD ["serve", "--host", "0.0.0.0"]
