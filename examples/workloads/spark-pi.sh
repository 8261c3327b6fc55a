#!/bin/sh
# Submits SparkPi to kubectl's cluster. Apply setup.yaml and spark.yaml first.
# Only spark.kubernetes.scheduler.name is needed for fairq; the labels tie the pods to the Application.
set -eu
server=$(kubectl config view --minify --output 'jsonpath={.clusters[0].cluster.server}')

exec spark-submit --master "k8s://$server" --deploy-mode cluster --name pi \
  --conf spark.kubernetes.namespace=workloads \
  --conf spark.kubernetes.authenticate.driver.serviceAccountName=spark \
  --conf spark.kubernetes.container.image="${SPARK_IMAGE:-apache/spark:4.0.0}" \
  --conf spark.executor.instances=2 \
  --conf spark.kubernetes.scheduler.name=fairq \
  --conf spark.kubernetes.driver.label.fairq.dev/application=pi \
  --conf spark.kubernetes.driver.label.fairq.dev/request=driver \
  --conf spark.kubernetes.executor.label.fairq.dev/application=pi \
  --conf spark.kubernetes.executor.label.fairq.dev/request=executor \
  "$@" \
  --class org.apache.spark.examples.SparkPi local:///opt/spark/examples/jars/spark-examples.jar
