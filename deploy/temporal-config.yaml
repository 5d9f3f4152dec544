# Temporal's dynamic configuration.

# Hands an activity straight to the worker that scheduled it.
system.enableActivityEagerExecution:
  - value: true
system.enableEagerWorkflowStart:
  - value: true
# Without this, fairness keys are accepted and ignored.
matching.enableFairness:
  - value: true
# Fairness holds only within a partition. With the default four, a task can wait behind another tenant's whole backlog.
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1
# The default holds a chain of short tasks back.
history.transferProcessorMaxPollRPS:
  - value: 10000
# Temporal's Postgres schema has 255 characters for an id.
limit.maxIDLength:
  - value: 255
