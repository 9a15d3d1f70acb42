greeting: Hello from {{ context:releaseName }}
