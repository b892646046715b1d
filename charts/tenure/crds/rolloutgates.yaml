apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutgates.tenure.dev
spec:
  group: tenure.dev
  scope: Namespaced
  names:
    kind: RolloutGate
    listKind: RolloutGateList
    plural: rolloutgates
    singular: rolloutgate
    shortNames: [gate, gates]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Application, type: string, jsonPath: .spec.application}
        - {name: Action, type: string, jsonPath: .spec.action}
        - {name: Armed, type: string, jsonPath: '.status.conditions[?(@.type=="Armed")].status'}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Revision, type: string, jsonPath: .status.rollout.version.name}
        - {name: Last good, type: string, jsonPath: .status.lastGood.name}
        - {name: Burn, type: string, jsonPath: .status.burnRate}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: Watches each rollout of an Argo CD Application against an objective, and may revert it.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [application, objective, errors, total]
              properties:
                application:
                  description: An Application in the gate's own namespace.
                  type: string
                  minLength: 1
                  maxLength: 253
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: make a new gate for another Application}
                objective:
                  description: The share of requests that should succeed, in percent, such as 99.9.
                  type: number
                  minimum: 50
                  maximum: 100
                  exclusiveMaximum: true
                errors:
                  description: PromQL for the number of failed requests in the window. No result means none.
                  type: string
                  maxLength: 8192
                  pattern: '\{\{ *window *\}\}'
                total:
                  description: PromQL for the number of all requests in the window.
                  type: string
                  maxLength: 8192
                  pattern: '\{\{ *window *\}\}'
                action:
                  description: Observe only reports a bad rollout. Revert pins the Application to the last good version.
                  type: string
                  enum: [Observe, Revert]
                  default: Observe
                watchFor:
                  description: How long after a sync the rollout is watched, up to 3h.
                  type: string
                  pattern: '^([0-9]+(h|m|s|ms))+$'
                  default: 15m
                interval:
                  description: The time between two looks at a rollout.
                  type: string
                  pattern: '^([0-9]+(h|m|s|ms))+$'
                  default: 5s
                burnRate:
                  description: The multiple of the error budget's own rate above which a rollout is bad.
                  type: number
                  minimum: 1
                  default: 14.4
                sustainFor:
                  description: How long a burn or Degraded health must last. By default 40s, or two scrapes and 10s if that is longer.
                  type: string
                  pattern: '^([0-9]+(h|m|s|ms))+$'
                scrapeInterval:
                  description: How often Prometheus scrapes the series. By default it is measured.
                  type: string
                  pattern: '^([0-9]+(h|m|s|ms))+$'
                allowDataLoss:
                  description: Lets a revert prune or rebuild an object that holds data, or scale a StatefulSet's claims away.
                  type: boolean
                allowHooks:
                  description: Lets a revert run the last good version's sync hooks again.
                  type: boolean
            status:
              description: All that the controller remembers. Only the controller should be allowed to write it.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase:
                  description: Idle, Watching, Passed, Inconclusive, Failed, Blocked, Reverting, Reverted, Releasing, Released or Overruled.
                  type: string
                reason: {type: string}
                message: {type: string}
                burnRate:
                  description: The burn rate over the last minute of the watch.
                  type: string
                observedGeneration: {type: integer, format: int64}
                rollout:
                  description: The newest rollout.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                lastGood:
                  description: The version that a revert goes back to.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
