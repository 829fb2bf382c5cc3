storage:
  inputsBucket: s3://pictures/in/
  outputsBucket: s3://results
  bucketSecret: keys
job:
  enabled: true
  folder: day 1
