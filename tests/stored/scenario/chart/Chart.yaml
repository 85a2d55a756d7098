apiVersion: v2
name: banner
version: 1.2.0
