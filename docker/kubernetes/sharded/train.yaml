apiVersion: batch/v1
kind: Job
metadata:
  name: mckgc-train
spec:
  # These two and --nnodes are the number of pods.
  completions: 4
  parallelism: 4
  completionMode: Indexed
  # When one pod is lost the others fail too, and their replacements resume together. This allows for three such losses.
  backoffLimit: 12
  template:
    spec:
      subdomain: mckgc-train
      containers:
        - name: mckgc
          command:
            - torchrun
            - --nnodes=4
            - --nproc-per-node=1
            - --node-rank=$(JOB_COMPLETION_INDEX)
            - --master-addr=mckgc-train-0.mckgc-train
            - --master-port=29400
            - --module
            - mckgc.cli
          env:
            - name: JOB_COMPLETION_INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            # Large arrays are mapped from here, since the cache folder is on the shared volume.
            - {name: TMPDIR, value: /cache}
