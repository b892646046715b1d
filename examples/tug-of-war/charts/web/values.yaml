replicas: 1
image: registry.example.com/web:1.4.0
greeting: Hello
