apiVersion: v1
kind: Service
metadata:
  name: sample
spec:
  selector: {app.kubernetes.io/name: sample}
  ports:
    - {name: http, port: 80, targetPort: http}
