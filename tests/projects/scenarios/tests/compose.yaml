services:
  publish:
    image: busybox:1.36
    command: sh -c 'cat /proc/sys/kernel/random/uuid >/pages/index.html; echo published'
    volumes: [pages:/pages]
  web:
    image: busybox:1.36
    command: httpd -f -h /pages
    ports: ["8080:80"]
    volumes: [pages:/pages:ro]
    networks: [default, back]
    depends_on:
      publish: { condition: service_completed_successfully }
networks:
  back:
volumes:
  pages:
